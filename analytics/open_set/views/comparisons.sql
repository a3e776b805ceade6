-- One row per model other than the baseline, cell, rule and metric, paired by speaker. A back end is
-- compared with its own model's cosine.
select
    run,
    system as model, -- The model's name in this store, or MODEL+BACKEND.
    seconds,
    n_enroll,
    other as baseline, -- The model that it is compared against.
    rule,
    metric, -- dir or mean_dir. The study's test has dir and far.
    difference, -- The model's rate less the baseline's.
    low,
    high,
    p_value,
    p_holm, -- p_value after Holm's correction within its cell, rule and metric.
    detectable,
    case
        when family = 'study' then 'study'
        when run in (select run from given_runs) then 'given'
        else 'leave-one-out'
    end as test -- leave-one-out and given (on given lists) compare at equal FAR. study holds both thresholds fixed, and so tells equal models apart too often.
from run_comparisons
semi join open_set_settings using (run)
where family in ('baseline', 'backend', 'study')
