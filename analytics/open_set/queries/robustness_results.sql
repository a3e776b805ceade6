select
    model, seconds, n_enroll,
    replace(rule, 'carried ', '') as rule,
    if(starts_with(rule, 'carried '), 'carried', 'again') as choice,
    threshold, margin, dir, dir_low, dir_high, far, far_low, far_high, misidentification, top1,
    known_probes, identified, unknown_probes, false_accepts, dir_mean, far_mean
from open_set_summary
where rule is not null
order by all
