-- One row per search, cell and split: the closest and second closest speakers of the gallery. Under
-- leave-one-out an enrolled speaker's probe has two: as known, and as a stranger.
select
    m.run as run, m.model as model, m.seconds as seconds, m.n_enroll as n_enroll, m.split as split,
    m.window_id as window_id, own.corpus as corpus, own.speaker as speaker,
    m.part as part, m.enrolled as enrolled,
    best.speaker as match, -- The speaker with the closest centroid.
    best.corpus as match_corpus, -- That speaker's corpus.
    m.score as score,
    runner.speaker as runner_up, -- The speaker with the second closest centroid.
    m.runner_up_score as runner_up_score, m.lead as lead, m.correct as correct
from probe_matches as m
join run_speakers as own using (run, split, speaker_no)
left join run_speakers as best
    on best.run = m.run and best.split = m.split and best.speaker_no = m.match_no
left join run_speakers as runner
    on runner.run = m.run and runner.split = m.split and runner.speaker_no = m.runner_up_no
