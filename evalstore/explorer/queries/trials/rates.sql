-- The rates at this threshold, and the range of the scores.
select
    count(*) filter (target) as targets,
    count(*) filter (not target) as nontargets,
    count(*) filter (error = 'miss') as misses,
    count(*) filter (error = 'false match') as false_matches,
    misses / nullif(targets, 0) as frr,
    false_matches / nullif(nontargets, 0) as far,
    min(score) as lowest,
    max(score) as highest
from judged
