-- The run's own rule, for the gallery at hand.
select threshold, margin
from run_rules
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll
    and split = $split and rule = $rule
