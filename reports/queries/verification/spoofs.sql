select
    system,
    eer, eer_low, eer_high,
    spoof_eer, spoof_eer_low, spoof_eer_high,
    sasv_eer, sasv_eer_low, sasv_eer_high,
    a_dcf, a_dcf_low, a_dcf_high,
    spoof_far, spoof_far_low, spoof_far_high,
    a_dcf_threshold
from verification_results
where run = $run and spoof_eer is not null
order by position
