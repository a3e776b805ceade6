-- One row per diarization run, metric and pair of systems, paired by recording.
select
    run,
    metric, -- der or jer.
    system, -- The name of the set of turns that was scored.
    other, -- The system that it is compared with, which was named before it.
    difference, -- The system's pooled rate less the other's.
    low, -- The lower end of the difference's 95% interval; null where recordings are too few.
    high,
    p_value, -- From a two-sided sign-flip test over recordings.
    p_holm -- The p-value after Holm's correction over all pairs, within the metric.
from run_comparisons
semi join diarization_results using (run)
