select
    run, kind, protocol,
    (select string_agg(model, ', ' order by position) from run_models as m where m.run = runs.run) as models,
    (settings ->> 'far')::double as far,
    nullif(concat_ws(
        ', ',
        'gallery of ' || (settings ->> 'gallery_size'),
        'enrolment: ' || case when enroll_seconds = 0 then 'whole' else format('{:g} s', enroll_seconds) end,
        'with ' || nullif(array_to_string(paired_backends, ' and '), '')
    ), '') as options,
    settings ->> 'where' as "where",
    date_trunc('second', created_at) as created_at,
    changed is null as current,
    changed
from runs
left join (select run, enroll_seconds, paired_backends from open_set_settings) using (run)
left join (
    select run, string_agg(concat_ws(' ', kind, name, change), '; ' order by kind, name, change) as changed
    from run_changes
    group by run
) using (run)
order by runs.created_at
