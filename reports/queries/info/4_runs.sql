select
    run, kind, protocol,
    (select string_agg(model, ', ' order by position) from run_models as m where m.run = runs.run) as models,
    (settings ->> 'far')::double as far,
    settings ->> 'where' as "where",
    date_trunc('second', created_at) as created_at,
    changed is null as current,
    changed
from runs
left join (
    select run, string_agg(concat_ws(' ', kind, name, change), '; ' order by kind, name, change) as changed
    from run_changes
    group by run
) using (run)
order by runs.created_at
