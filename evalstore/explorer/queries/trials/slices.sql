-- The groups, at the whole list's EER threshold.
select slice, value, n_targets, n_nontargets, miss, false_match
from verification_slices
where run = $run and system = $system
order by slice, value
