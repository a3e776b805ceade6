-- One row per verification run, system and group of trials. Spoof trials are in none.
select
    run,
    system,
    dimension as slice,
    value, -- The value in the trial's own column, or else the one that both sides have, or (mixed).
    max(cases) filter (metric = 'miss') as n_targets, -- The group's trials of one speaker.
    max(cases) filter (metric = 'false_match') as n_nontargets, -- Its trials of two speakers.
    max(estimate) filter (metric = 'eer') as eer, -- The group's own equal error rate; null unless it has both kinds of trial.
    max(low) filter (metric = 'eer') as eer_low, -- The lower end of its 95% interval over speakers; null where they are unknown or too few.
    max(high) filter (metric = 'eer') as eer_high, -- The upper end of that interval.
    max(estimate) filter (metric = 'miss') as miss, -- Its targets rejected at the whole list's EER threshold.
    max(estimate) filter (metric = 'false_match') as false_match, -- Its non-targets accepted at that threshold.
    max(estimate) filter (metric = 'far') as far, -- Its non-targets accepted at the whole list's far_threshold.
    max(low) filter (metric = 'far') as far_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'far') as far_high, -- The upper end of that interval.
    max(estimate) filter (metric = 'frr') as frr, -- Its targets rejected at far_threshold.
    max(low) filter (metric = 'frr') as frr_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'frr') as frr_high -- The upper end of that interval.
from run_breakdowns
semi join verification_runs using (run)
where breakdown = 'slice'
group by run, system, dimension, value
