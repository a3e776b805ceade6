select
    case breakdown
        when 'slice' then dimension || ' = ' || $short_path(value, 2)
        when 'condition' then 'condition = ' || condition
        else 'all'
    end as "check",
    outcome, estimate as candidate, other_estimate as against,
    loss, loss_limit, loss_low, loss_high, units, units_needed, units_if_equal
from gate_checks
where run = $run
order by position
