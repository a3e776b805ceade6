-- Other target FARs, at the headline's gallery size.
select target_far, threshold, dir, far, far_high, supported
from operating_points
semi join open_set_summary using (run, model, seconds, n_enroll, rule, gallery_size)
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and rule = $rule
    and not promised
order by target_far
