with points as (
    from operating_points
    semi join open_set_summary using (run, model, seconds, n_enroll, rule, gallery_size)
    where run = $run and rule = 'combined' and seconds = $seconds and n_enroll = $n_enroll
)

select
    label as model, gallery_size, target_far, p.threshold, p.dir, p.dir_low, p.dir_high, p.far, p.far_high,
    q.threshold as promised_threshold, q.dir as promised_dir, p.more_speakers, p.extrapolated, p.supported,
    case when not p.supported then 'too few speakers' when p.extrapolated then 'extrapolated' else 'measured' end as basis
from (from points where not promised) as p
left join (from points where promised) as q using (run, model, gallery_size, target_far)
join (select run, system as model, label, position from run_systems) using (run, model)
order by position, label, target_far
