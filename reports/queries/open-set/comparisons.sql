select
    seconds, n_enroll, rule, label as model,
    (select label from run_models where run = $run and is_baseline) as baseline,
    d.difference as dir, d.low as dir_low, d.high as dir_high, d.p_holm as dir_p,
    f.difference as far, f.low as far_low, f.high as far_high, f.p_holm as far_p, d.test
from (from comparisons where metric = 'dir' and test = 'study') as d
left join (from comparisons where metric = 'far' and test = 'study') as f
    using (run, model, baseline, seconds, n_enroll, rule)
join run_models using (run, model)
where run = $run
order by seconds, n_enroll, rule, position
