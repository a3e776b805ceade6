-- One row per verification run, system and attack, whose spoofs are set against all other trials.
select
    run,
    system,
    value as attack, -- The value in the list's column attack.
    max(cases) as n_spoofs, -- The attack's trials that have a score.
    max(estimate) filter (metric = 'spoof_eer') as spoof_eer, -- The equal error rate of targets against these spoofs.
    max(low) filter (metric = 'spoof_eer') as spoof_eer_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'spoof_eer') as spoof_eer_high, -- The upper end of that interval.
    max(estimate) filter (metric = 'sasv_eer') as sasv_eer, -- That of targets against these spoofs and the non-targets.
    max(low) filter (metric = 'sasv_eer') as sasv_eer_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'sasv_eer') as sasv_eer_high, -- The upper end of that interval.
    max(estimate) filter (metric = 'a_dcf') as a_dcf, -- The lowest a-DCF of any threshold, with these spoofs alone.
    max(low) filter (metric = 'a_dcf') as a_dcf_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'a_dcf') as a_dcf_high, -- The upper end of that interval.
    max(estimate) filter (metric = 'spoof_far') as spoof_far, -- These spoofs accepted at the whole list's far_threshold.
    max(low) filter (metric = 'spoof_far') as spoof_far_low, -- The lower end of its 95% interval over speakers.
    max(high) filter (metric = 'spoof_far') as spoof_far_high -- The upper end of that interval.
from run_breakdowns
where breakdown = 'attack'
group by run, system, value
