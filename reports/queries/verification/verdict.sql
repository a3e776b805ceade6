-- Systems from the lowest EER up. One leads unless it is shown to be worse than the first.
with ranked as (
    select * from verification_results
    where run = $run and not exists (
        from models where models.model = verification_results.model and kind = 'untrained'
    )
)

select
    system, eer, eer_low, eer_high, min_dcf,
    coalesce(deployed_threshold, far_threshold) as threshold, target_far, frr, frr_low, frr_high,
    spoof_far, spoof_far_low, spoof_far_high, spoof_eer, sasv_eer, a_dcf,
    primary_cost, min_primary_cost,
    row_number() over (order by a_dcf, position) = 1 as lowest_a_dcf,
    c.p_holm is not null as compared,
    coalesce(c.p_holm >= 0.05, true) as leads,
    100 * c.high as gap_points
from ranked
left join (
    from verification_comparisons
    where run = $run and metric = 'eer'
        and other = (select arg_min(system, (eer, position)) from ranked)
) as c using (system)
order by eer, position
