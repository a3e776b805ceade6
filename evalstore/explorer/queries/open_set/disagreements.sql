-- The searches that only one of the two gets right, from the first model's errors on.
with named as (select speaker_no, speaker from run_speakers where run = $run and split = $split)

select
    window_id, enrolled, own.speaker, is_right, a.speaker as answer, b.speaker as other_answer,
    count(*) over () as total
from paired
join named as own using (speaker_no)
left join named as a on a.speaker_no = answer_no
left join named as b on b.speaker_no = other_answer_no
where is_right <> other_right
order by is_right, own.speaker, window_id, enrolled
limit $limit offset $offset
