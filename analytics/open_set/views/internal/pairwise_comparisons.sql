-- One row per pair of models and window length, at the most enrolments: the difference in DIR under
-- rule grid that the leading group rests on.
select
    run,
    system as model, -- The model's name in this store.
    seconds, n_enroll, other, difference, low, high, p_value, p_holm, speakers, speaker_sd, detectable
from run_comparisons
semi join open_set_settings using (run)
where family = 'all pairs'
