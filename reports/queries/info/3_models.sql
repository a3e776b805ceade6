-- One row per model, or per series of checkpoints, whose counts are those of all its checkpoints.
with each_model as (
    select
        model, kind, dim, added_at,
        nullif(regexp_extract(model, '^(.+)@[0-9]+$', 1), '') as series,
        count(*) filter (not failed) as vectors,
        count(*) filter (failed) as failed,
        (select count(*) from planned_windows) - count(role) as missing
    from models
    left join (from embedding_attempts anti join degraded_windows using (window_id)) using (model)
    left join planned_windows using (window_id)
    group by model, kind, dim, added_at
)

select
    coalesce(series, model) as model,
    arg_max(kind, added_at) as kind,
    arg_max(dim, added_at) as dim,
    sum(vectors)::bigint as vectors,
    sum(failed)::bigint as failed,
    sum(missing)::bigint as missing,
    nullif(count(series), 0) as checkpoints
from each_model
group by coalesce(series, each_model.model), series
order by min(added_at), model
