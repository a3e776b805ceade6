select seconds, n_enroll, label as model, top1, top1_low, top1_high, eer, eer_low, eer_high
from open_set_summary
join (select run, system as model, label, position from run_systems) using (run, model)
where run = $run and rule = 'combined'
order by seconds, n_enroll, position, label
