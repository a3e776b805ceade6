-- One row per model other than the baseline, cell, rule and metric, paired by test speaker
-- in split 0.
select
    run,
    system as model, -- The model's name in this store.
    seconds,
    n_enroll,
    other as baseline, -- The model that it is compared against.
    rule,
    metric, -- dir or far.
    difference, -- The model's rate less the baseline's.
    low,
    high,
    p_value, -- From a two-sided sign-flip test over speakers.
    p_holm -- p_value after Holm's correction within its cell, rule and metric.
from run_comparisons
semi join open_set_settings using (run)
where family = 'baseline'
