-- The trials that only one of the two gets right, from the first system's errors on.
select trial_no, enroll, test, paired.target, is_right, count(*) over () as total
from paired
join (from trials where trial_list = $trial_list) using (trial_no)
where is_right <> other_right
order by is_right, trial_no
limit $limit offset $offset
