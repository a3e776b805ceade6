-- Degraded audio, at the threshold that clean speech chose.
select condition, dir, far
from robustness_results
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and rule = $rule
    and choice = 'carried'
order by condition_no
