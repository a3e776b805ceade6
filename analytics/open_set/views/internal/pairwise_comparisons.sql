-- One row per pair of models and window length, at the most enrolments: the difference that the
-- leading group rests on. It is of mean_dir, or in a run of store format 1 of DIR under rule grid.
select
    run,
    system as model, -- The model's name in this store.
    seconds, n_enroll, other, difference, low, high, p_value, p_holm, speakers, speaker_sd, detectable
from run_comparisons
semi join open_set_settings using (run)
where family = 'all pairs'
