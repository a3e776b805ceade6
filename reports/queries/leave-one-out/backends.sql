-- The back ends that are shown to beat a model's cosine.
select system, difference, low, high
from run_comparisons
where run = $run and family = 'backend' and other = $model and seconds = $seconds and n_enroll = $n_enroll
    and rule = 'combined' and metric = 'mean_dir' and difference > 0 and p_holm <= 0.05
order by difference desc, system
