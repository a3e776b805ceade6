-- One row per verification run, metric and pair of systems, paired on the same resampled speakers.
select
    run,
    metric, -- eer or min_dcf.
    system,
    other, -- The system that it is compared with, which has the lower EER.
    difference,
    low,
    high,
    p_value, -- Two-sided: the difference over its bootstrap deviation, against Student's t. For min_dcf, at least the percentile p-value. Null with too few speakers.
    p_holm -- The p-value after Holm's correction over all pairs of that metric.
from run_comparisons
semi join verification_runs using (run)
