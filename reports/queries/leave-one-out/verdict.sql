with points as (
    from operating_points
    semi join open_set_settings using (run, target_far)
    where run = $run
)

select
    seconds, n_enroll, model, kind, gallery_size, v.threshold, ready, reasons,
    coalesce(enroll_seconds, seconds) as enroll_seconds,
    known_speakers, unknown_speakers, known_probes, unknown_probes,
    p.dir, p.dir_low, p.dir_high, 1 - p.dir as fnir, p.far, p.far_high,
    p.extrapolated, p.supported, p.more_speakers,
    promised_threshold, q.dir as promised_dir, p.dir - q.dir as promise_cost
from verdicts as v
join (select run, enroll_seconds from open_set_settings) using (run)
join (select model, kind from models) using (model)
join open_set_summary using (run, seconds, model, rule, gallery_size)
join (from points where not promised) as p using (run, seconds, n_enroll, model, rule, gallery_size)
left join (from points where promised) as q using (run, seconds, n_enroll, model, rule, gallery_size)
where n_enroll = $n_enroll and seconds = $seconds
