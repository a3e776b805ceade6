-- The outcome rests on every check, so that of a hidden group stays, without its label and figures.
select *
from gate_checks
anti join hidden_groups using (run, dimension, value)
union all by name
select run, position, system, other, metric, seconds, breakdown, dimension, 'withheld' as value, margin, units, outcome
from gate_checks
semi join hidden_groups using (run, dimension, value)
