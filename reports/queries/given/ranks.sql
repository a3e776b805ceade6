select label as model, value::integer as rank, estimate as rate, low, high
from run_breakdowns
join run_systems using (run, system)
where run = $run and breakdown = 'rank'
order by position, rank
