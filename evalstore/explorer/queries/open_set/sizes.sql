-- What the run stored for other gallery sizes. Under leave-one-out each has its own threshold.
select
    gallery_size, threshold, dir, dir_low, dir_high, far, misidentification, extrapolated, supported
from operating_points
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and rule = $rule
    and target_far = $far and not promised
union all by name
select gallery_size, dir, far, extrapolated, true as supported
from gallery_growth
join open_set_settings using (run)
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and rule = $rule
    and target_far = $far and sample = 'full' and $split = 0
order by gallery_size
