-- Where each side of a list is heard, and its speaker in each run, by its first segment in `used`.
with labels as (
    select
        corpus, segment as name,
        min(speaker) filter (run = $before) as speaker_before,
        min(speaker) filter (run = $after) as speaker_after
    from run_audio
    where run in ($before, $after)
    group by corpus, segment
)

select side, speaker_before, speaker_after, path, start_s, end_s
from used
join segments using (corpus, name)
join (select side_no, side from trial_sides where trial_list = $trial_list) using (side_no)
left join labels using (corpus, name)
qualify row_number() over (partition by side_no order by name) = 1
