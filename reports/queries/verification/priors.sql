-- Only where the run has several.
select
    p_target, c_miss, c_fa, system, min_dcf, min_dcf_low, min_dcf_high, min_dcf_threshold, actual_dcf
from verification_points as p
join (select run, system, position as place from verification_results) using (run, system)
where run = $run and p_target is not null
qualify count(*) over (partition by system) > 1
order by position, place
