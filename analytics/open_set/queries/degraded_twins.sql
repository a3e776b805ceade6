-- For each window of a run, in its order: the window that stands in for it under a condition, and
-- how many of the models have a vector or a failure for that. One never planned has the id -1.
-- A planned enrolment that the run took as a probe has no twin, and is spare.
with twins as (
    select
        place, seconds, role = 'probe' or $enrolments as degraded,
        if(degraded, coalesce(d.window_id, -1), clean.window_id) as window_id,
        role = 'probe' and d.window_id is null and not $enrolments
            and clean.window_id in (select window_id from planned_windows where role = 'enroll')
            and clean.window_id not in (select window_id from planned_windows where role = 'probe') as spare
    from clean
    left join (from degraded_windows where condition = $condition) as d on clean_id = clean.window_id
),

done as (
    select window_id, count(distinct model) as models_done
    from embedding_attempts
    semi join twins using (window_id)
    where model in $models
    group by window_id
)

select seconds, window_id, degraded, spare, coalesce(models_done, 0) as models_done
from twins
left join done using (window_id)
order by place
