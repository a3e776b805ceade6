select
    attack, system, n_spoofs,
    spoof_eer, spoof_eer_low, spoof_eer_high,
    a_dcf, a_dcf_low, a_dcf_high,
    spoof_far, spoof_far_low, spoof_far_high
from verification_attacks
join (select run, system, position from verification_results) using (run, system)
where run = $run
order by attack, position
