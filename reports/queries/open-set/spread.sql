select
    seconds, n_enroll, rule, label as model,
    dir_median, dir_p05, dir_p95, dir_mean, far_median, far_p05, far_p95, far_mean
from open_set_summary
join run_models using (run, model)
where run = $run
order by seconds, n_enroll, rule, position
