select
    system, other, metric, coalesce(dimension || ' = ' || value, condition, 'all') as part,
    outcome, loss, loss_limit, margin
from gate_checks
where run = $run
order by position
