-- The outcome rests on every check, so that of a small group stays, without its label and figures.
with marked as (
    select *, breakdown = 'slice' and (units < 5 or dimension = 'speaker') as hidden from gate_checks
)

select * exclude (hidden) replace (
    case when hidden then 'withheld' else value end as value,
    case when not hidden then estimate end as estimate,
    case when not hidden then other_estimate end as other_estimate,
    case when not hidden then loss end as loss
)
from marked
