-- A run is ready only with its promised threshold, so that is then the one to configure.
with points as (
    from operating_points
    semi join open_set_settings using (run, target_far)
    where run = $run
)

select
    model, kind as model_kind, ready, reasons, rule, p.threshold, p.promised,
    gallery_size, n_enroll, coalesce(enroll_seconds, seconds) as enroll_seconds, seconds,
    known_speakers, unknown_speakers, known_probes, unknown_probes,
    p.dir, p.dir_low, p.dir_high, 1 - p.dir as fnir, p.target_far, p.far, p.far_high as far_limit,
    p.extrapolated, p.supported, a.more_speakers,
    v.threshold as average_threshold, promised_threshold, q.dir as promised_dir, a.dir - q.dir as promise_cost
from verdicts as v
join (select run, enroll_seconds from open_set_settings) using (run)
join (select model, kind from models) using (model)
join open_set_summary using (run, seconds, model, rule, gallery_size)
join points as p using (run, seconds, n_enroll, model, rule, gallery_size)
join (from points where not promised) as a using (run, seconds, n_enroll, model, rule, gallery_size)
left join (from points where promised) as q using (run, seconds, n_enroll, model, rule, gallery_size)
where n_enroll = $n_enroll and seconds = $seconds and p.promised = v.promised
