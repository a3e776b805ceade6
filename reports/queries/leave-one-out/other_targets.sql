select
    target_far, threshold, dir, dir_low, dir_high, far, far_high,
    case when not supported then 'too few speakers' when extrapolated then 'extrapolated' else 'measured' end as basis
from operating_points
semi join open_set_summary using (run, model, seconds, n_enroll, rule, gallery_size)
where run = $run and model = $model and rule = 'combined' and seconds = $seconds and n_enroll = $n_enroll
    and not promised
order by target_far
