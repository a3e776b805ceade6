-- The recordings of two runs, and the seconds of the stretches that flipped.
with recordings as (
    select bool_or(run = $before) as in_before, bool_or(run = $after) as in_after
    from diarization_times
    where run in ($before, $after)
    group by file_id
)

select role, shared, now_right, now_wrong, only_before, only_after
from (
    select
        'recordings' as role,
        count(*) filter (in_before and in_after) as shared,
        count(*) filter (not in_after) as only_before,
        count(*) filter (not in_before) as only_after
    from recordings
    union all by name
    select
        'seconds' as role,
        round(coalesce(sum(end_s - start_s) filter (flip = 'now right'), 0), 6) as now_right,
        round(coalesce(sum(end_s - start_s) filter (flip = 'now wrong'), 0), 6) as now_wrong
    from stretches
    having $known
)
order by role
