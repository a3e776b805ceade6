-- The rates at this threshold, and the range of the scores.
select
    count(*) filter (target) as targets,
    count(*) filter (not target) as nontargets,
    count(*) filter (error = 'miss') as misses,
    count(*) filter (error = 'false match') as false_matches,
    count(*) filter (target is null) as spoofs,
    count(*) filter (error = 'accepted spoof') as accepted_spoofs,
    accepted_spoofs / nullif(spoofs, 0) as spoof_far,
    misses / nullif(targets, 0) as frr,
    false_matches / nullif(nontargets, 0) as far,
    min(score) as lowest,
    max(score) as highest
from judged
