select
    label as model, p.gallery_size, p.threshold, p.dir, p.dir_low, p.dir_high, p.far, p.far_high,
    extrapolated, supported,
    case
        when extrapolated and not supported then 'extrapolated from too few'
        when extrapolated then 'extrapolated'
        when supported then 'measured'
        else 'too few speakers'
    end as basis
from operating_points as p
join open_set_summary as s using (run, model, seconds, n_enroll, rule)
semi join open_set_settings using (run, target_far)
join run_models using (run, model)
where run = $run and rule = 'combined' and seconds = $seconds and n_enroll = $n_enroll
    and not promised
-- operating_points has more sizes.
qualify regexp_full_match(p.gallery_size::varchar, '[15]0*')
    or p.gallery_size in (s.gallery_size, max(p.gallery_size) filter (not extrapolated) over (partition by label))
order by position, p.gallery_size
