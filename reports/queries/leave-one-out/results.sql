select
    seconds, n_enroll, label as model, rule, gallery_size, s.threshold,
    s.dir, s.dir_low, s.dir_high, 1 - s.dir as fnir, s.far, s.far_high, s.misidentification,
    s.mean_dir, s.mean_dir_low, s.mean_dir_high, top1, eer,
    known_probes, identified, unknown_probes, false_accepts, extrapolated, supported,
    case when not supported then 'too few speakers' when extrapolated then 'extrapolated' else 'measured' end as basis
from open_set_summary as s
join operating_points using (run, model, seconds, n_enroll, rule, gallery_size)
semi join open_set_settings using (run, target_far)
join (select run, system as model, label, position from run_systems) using (run, model)
where run = $run and rule = $rule and not promised
order by seconds, n_enroll, position, label
