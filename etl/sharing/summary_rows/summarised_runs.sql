with hidden as (
    select run, count(*) as groups from hidden_groups group by run
    union all
    select run, hidden_groups from summarised_runs
)

select
    run, same_file, same_session, no_session,
    (select coalesce(sum(groups), 0) from hidden where hidden.run = runs.run)::integer as hidden_groups
from runs
left join shared_sessions using (run)
