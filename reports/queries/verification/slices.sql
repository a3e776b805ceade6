select
    slice, value, system, s.n_targets, s.n_nontargets, s.eer, s.eer_low, s.eer_high, miss, false_match
from verification_slices as s
join verification_results using (run, system)
where run = $run
order by slice, value, position
