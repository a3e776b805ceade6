select system, primary_cost, min_primary_cost, equalised_eer
from verification_results
where run = $run and min_primary_cost is not null
order by position
