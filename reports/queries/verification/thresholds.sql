select
    system, eer_threshold, min_dcf_threshold,
    coalesce(deployed_threshold, far_threshold) as far_threshold, hull_eer
from verification_results
where run = $run
order by position
