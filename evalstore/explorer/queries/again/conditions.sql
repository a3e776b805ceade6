-- The run's conditions, each with the files of the user's that it mixes in.
select
    condition, kind, settings,
    coalesce(list(path) filter (path is not null and source_corpus is null), []) as files
from conditions
semi join (from robustness_results where run = $run) using (condition)
left join condition_sources using (condition)
group by condition, kind, settings, position
order by position
