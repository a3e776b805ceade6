select
    system, other, metric,
    coalesce(dimension || ' = ' || value, condition, 'all')
        || case when metric in ('far', 'frr', 'spoof_eer') then ', ' || metric else '' end as part,
    outcome, loss, loss_limit, margin
from gate_checks
where run = $run
order by position
