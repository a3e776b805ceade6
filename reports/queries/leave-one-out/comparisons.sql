select
    seconds, n_enroll, rule, test, one.label as model, other.label as baseline,
    m.difference as mean_dir, m.low as mean_dir_low, m.high as mean_dir_high, m.p_holm as mean_dir_p,
    m.detectable, d.difference as dir, d.low as dir_low, d.high as dir_high, d.p_holm as dir_p
from (from comparisons where metric = 'mean_dir') as m
join (from comparisons where metric = 'dir') as d using (run, model, baseline, seconds, n_enroll, rule, test)
join run_systems as one on (one.run, one.system) = (m.run, m.model)
join run_systems as other on (other.run, other.system) = (m.run, m.baseline)
where m.run = $run and rule = 'combined'
order by seconds, n_enroll, one.backend is not null, one.position, one.label
