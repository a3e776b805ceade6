-- One row per run and checkpoint of a series: the curve, by the cosine.
select
    run,
    regexp_replace(system, '@[0-9]+$', '') as series, -- The name of the series.
    value::bigint as step, -- The checkpoint's step.
    system as model, -- The checkpoint's name in this store.
    seconds,
    metric, -- mean_dir in an open-set run, and eer in a verification run.
    estimate, -- The checkpoint's figure.
    low,
    high,
    coalesce(finding = 'worse', false) as shown_worse, -- True where it is shown to be worse than the best, allowing for all pairs.
    coalesce(finding = 'chosen', false) as chosen -- True for the one that stands for the series in the rest of the run.
from run_breakdowns
where breakdown = 'checkpoint'
