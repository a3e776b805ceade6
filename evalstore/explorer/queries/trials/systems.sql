-- Every system's figures, from the lowest EER on.
select
    system, trial_list, eer, eer_low, eer_high, eer_threshold,
    min_dcf, min_dcf_threshold, target_far, frr,
    spoof_eer, a_dcf, a_dcf_threshold, spoof_far
from verification_results
where run = $run
order by eer, position
