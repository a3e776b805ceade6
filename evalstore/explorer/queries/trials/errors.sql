-- The errors, from the furthest beyond the threshold on.
with sides as (select side_no, side from trial_sides where trial_list = $trial_list)

select trial_no, error, e.side as enroll, t.side as test, score, count(*) over () as total
from judged
join sides as e on e.side_no = enroll_no
join sides as t on t.side_no = test_no
where error is not null and ($kind::varchar is null or error = $kind)
order by abs(score - $threshold) desc, trial_no
limit $limit offset $offset
