select
    *,
    1::double as c_miss, 1::double as c_fa,
    null::double as spoof_eer, null::double as spoof_eer_low, null::double as spoof_eer_high,
    null::double as sasv_eer, null::double as sasv_eer_low, null::double as sasv_eer_high,
    null::double as a_dcf, null::double as a_dcf_low, null::double as a_dcf_high,
    null::double as a_dcf_threshold,
    null::double as spoof_far, null::double as spoof_far_low, null::double as spoof_far_high,
    null::double as primary_cost, null::double as min_primary_cost, null::double as equalised_eer,
    null::double as deployed_threshold
from store.main.verification_results
