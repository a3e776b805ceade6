select label as model, position as colour, mark, target_far as x, dir as y, dir_low as low, dir_high as high
from operating_points
join (select run, system as model, label, position from run_systems) using (run, model)
cross join (values ('band'), ('line')) as _ (mark)
where run = $run and rule = 'strict' and supported and not promised
qualify count(*) over (partition by label, mark) > 1
order by colour, mark, x
