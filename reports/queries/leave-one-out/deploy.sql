with points as (
    from operating_points
    semi join open_set_settings using (run, target_far)
    semi join open_set_summary using (run, model, seconds, n_enroll, rule, gallery_size)
    where run = $run and rule = 'combined'
)

select
    seconds, model, case when leads then 'yes' when not leads then 'no' end as leads,
    model = recommended as recommended, p.gallery_size, p.threshold,
    p.dir, p.dir_low, p.dir_high, p.far, p.far_high, g.mean_dir, q.threshold as promised_threshold,
    case when not p.supported then 'too few speakers' when p.extrapolated then 'extrapolated' else 'measured' end as basis
from leading_group as g
join (from points where not promised) as p using (run, model, seconds, n_enroll)
left join (from points where promised) as q using (run, model, seconds, n_enroll)
order by seconds, g.mean_dir desc, model
