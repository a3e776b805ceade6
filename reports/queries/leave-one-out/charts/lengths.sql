select label as model, position as colour, mark, seconds as x, estimate as y, low, high
from run_breakdowns
join run_systems using (run, system)
cross join (values ('line'), ('point')) as _ (mark)
where run = $run and breakdown = 'length' and metric = 'dir' and backend is null
order by colour, mark, x
