-- The errors, from the furthest beyond the threshold on.
with named as (select speaker_no, speaker from run_speakers where run = $run and split = $split)

select
    window_id, enrolled, error, own.speaker, best.speaker as taken_for, rule_score,
    segment, start_s, count(*) over () as total
from judged
join named as own using (speaker_no)
left join named as best on best.speaker_no = match_no
left join (select window_id, segment, start_s from windows) using (window_id)
where error is not null
    and ($kind::varchar is null or error = $kind or $kind = 'any miss' and enrolled)
    and ($speaker::varchar is null or own.speaker = $speaker)
order by abs(rule_score - $threshold) desc, rule_score desc, window_id, enrolled
limit $limit offset $offset
