-- The attack that gets past a system most often, where there are several.
select attack, spoof_far
from verification_attacks
where run = $run and system = $system and spoof_far > 0
    and (select count(distinct attack) from verification_attacks where run = $run) > 1
order by spoof_far desc, attack
limit 1
