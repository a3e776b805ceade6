select
    count(*) filter (kind = 'relabel') as relabelled,
    count(*) filter (kind = 'merge') as merged,
    count(*) filter (kind = 'exclude') as excluded
from run_corrections
where run = $run
having count(*) > 0
