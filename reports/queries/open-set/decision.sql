-- The verdict of a run with splits. Its limit of FAR has speakers as the unit, as `ready` has.
select
    model, kind as model_kind, ready, reasons, rule, v.threshold, false as promised,
    v.gallery_size, n_enroll, coalesce(enroll_seconds, seconds) as enroll_seconds, seconds,
    known_speakers, unknown_speakers, known_probes, unknown_probes,
    dir, dir_low, dir_high, 1 - dir as fnir, target_far, far, far_speaker_high as far_limit,
    false as extrapolated, not too_few as supported
from verdicts as v
join (select run, enroll_seconds, target_far from open_set_settings) using (run)
join (select model, kind from models) using (model)
join open_set_summary using (run, seconds, model, rule)
where run = $run and n_enroll = $n_enroll and seconds = $seconds
