select
    slice, value, system, n_targets, n_nontargets,
    far, far_low, far_high,
    frr, frr_low, frr_high
from verification_slices
join (select run, system, position from verification_results) using (run, system)
where run = $run and coalesce(far, frr) is not null
order by slice, value, position
