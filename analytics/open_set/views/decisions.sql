-- One row per search of a test probe, cell, split and rule: what the run's rule decides in the gallery
-- at hand. Under leave-one-out an enrolled speaker's probe has two: as known, and as a stranger.
select
    run, model, seconds, n_enroll, split, rule, window_id, speaker_no, enrolled, match_no,
    score, lead, threshold, margin,
    rule_accepts(rule, score, lead, threshold, margin) as accepted, -- True where the rule names somebody.
    accepted and correct as identified, -- True where it names the right speaker.
    enrolled or score is not null as counted -- False for a failed unknown probe, which is in no rate.
from probe_matches
join run_rules using (run, model, seconds, n_enroll, split)
where part = 'test'
