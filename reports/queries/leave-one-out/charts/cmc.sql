select label as model, position as colour, mark, value::integer as x, estimate as y, low, high
from run_breakdowns
join run_systems using (run, system)
cross join (values ('band'), ('line')) as _ (mark)
where run = $run and breakdown = 'rank' and seconds = $seconds and backend is null
order by colour, mark, x
