-- The attacks, at the threshold of the run's FAR.
select 'attack' as slice, attack as value, n_spoofs, spoof_eer, spoof_far
from verification_attacks
where run = $run and system = $system
order by attack
