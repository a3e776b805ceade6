select
    case breakdown
        when 'slice' then dimension || ' = ' || $short_path(value, 2)
        when 'condition' then 'condition = ' || condition
        when 'all' then case metric when 'spoof_eer' then 'spoofs' else 'all' end
    end || case when metric in ('far', 'frr') then ', ' || upper(metric) else '' end as "check",
    metric, outcome, estimate as candidate, other_estimate as against,
    loss, loss_limit, loss_low, loss_high, units, units_needed, units_if_equal
from gate_checks
where run = $run
order by position
