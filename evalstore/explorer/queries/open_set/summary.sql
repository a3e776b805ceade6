-- Every model's figures.
select model, label, threshold, dir, dir_low, dir_high, far, misidentification, top1
from open_set_summary
join (select run, system as model, label from run_systems) using (run, model)
where run = $run and seconds = $seconds and n_enroll = $n_enroll and rule is not distinct from $rule
order by coalesce(dir, top1) desc, model
