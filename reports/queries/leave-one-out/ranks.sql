select label as model, value::integer as rank, estimate as rate, low, high
from run_breakdowns
join run_systems using (run, system)
where run = $run and breakdown = 'rank' and seconds = $seconds and value in ('1', '2', '5', '10', '20')
order by position, label, rank
