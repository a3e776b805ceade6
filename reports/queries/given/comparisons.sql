select
    rule, one.label as model, other.label as baseline,
    m.difference as mean_dir, m.low as mean_dir_low, m.high as mean_dir_high, m.p_holm as mean_dir_p,
    m.detectable, d.difference as dir, d.low as dir_low, d.high as dir_high, d.p_holm as dir_p
from (from comparisons where run = $run and metric = 'mean_dir') as m
join (from comparisons where run = $run and metric = 'dir') as d using (run, model, baseline, rule)
join run_systems as one on (one.run, one.system) = (m.run, m.model)
join run_systems as other on (other.run, other.system) = (m.run, m.baseline)
order by rule desc, one.position
