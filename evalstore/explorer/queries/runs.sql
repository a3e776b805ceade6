-- Each run with its verdict, or else its best figure. The main comparisons come first.
with decided as (
    select
        run, model as best, seconds, rule, v.threshold, v.gallery_size, ready, reasons,
        dir, far, n_enroll
    from verdicts as v
    join open_set_summary using (run, seconds, model, rule)
    qualify row_number() over (partition by run order by seconds desc, n_enroll desc) = 1
),

trained as (select model from models where kind <> 'untrained'),

leading_figures as (
    select run, arg_max(model, top1) as best, 'top-1' as metric, max(top1) as figure
    from (
        from open_set_summary
        where model in (from trained) or (run, model) in (select (run, score_set) from run_inputs where input = 'scores')
        qualify rank() over (partition by run order by seconds desc, n_enroll desc) = 1
    )
    group by run
    union all
    select run, arg_min(system, (eer, position)), 'EER', min(eer)
    from verification_results
    where model is null or model in (from trained)
    group by run
    union all
    select run, arg_min(system, (der, system)), 'DER', min(der) from diarization_results group by run
),

stale as (
    select run, list(concat_ws(' ', kind, name, change) order by kind, name) as changes
    from run_changes
    group by run
)

select
    run, kind, protocol, created_at, coalesce(changes, []) as changes,
    coalesce(d.best, f.best) as best, metric, figure, d.* exclude (run, best)
from runs
left join decided as d using (run)
left join leading_figures as f using (run)
left join stale using (run)
order by changes is not null, ready is null, kind in ('audit', 'gate'), created_at desc
