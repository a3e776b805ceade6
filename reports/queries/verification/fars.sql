-- Only where the run has several.
select
    target_far, system, frr, frr_low, frr_high,
    coalesce(deployed_threshold, far_threshold) as far_threshold
from verification_points as p
join (select run, system, position as place from verification_results) using (run, system)
where run = $run and target_far is not null
qualify count(*) over (partition by system) > 1
order by position, place
