select
    label as model, dimension as slice,
    any_value(estimate) filter (metric = 'garbe') as garbe,
    any_value(estimate) filter (metric = 'gini_far') as gini_far,
    any_value(estimate) filter (metric = 'gini_miss') as gini_miss
from run_breakdowns
join run_systems using (run, system)
where run = $run and breakdown = 'fairness' and rule = 'combined' and seconds = $seconds
group by position, label, dimension
order by position, label, dimension
