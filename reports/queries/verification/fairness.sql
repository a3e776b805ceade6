select
    system, dimension as slice,
    any_value(estimate) filter (metric = 'garbe') as garbe,
    any_value(estimate) filter (metric = 'gini_far') as gini_far,
    any_value(estimate) filter (metric = 'gini_miss') as gini_miss
from run_breakdowns
join verification_results using (run, system)
where run = $run and breakdown = 'fairness'
group by position, system, dimension
order by dimension, position
