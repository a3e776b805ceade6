-- One row per wrong decision on a test probe: where to listen, and who it was taken for.
select
    d.run as run, d.model as model, d.seconds as seconds, d.n_enroll as n_enroll, d.split as split,
    d.rule as rule,
    case
        when not d.enrolled then 'false accept'
        when d.score is null then 'failed'
        when d.accepted then 'wrong name'
        else 'rejected'
    end as error, -- false accept; or for a known speaker: wrong name, rejected or failed.
    own.corpus as corpus, own.speaker as speaker,
    best.speaker as taken_for, -- The speaker with the closest centroid.
    d.score as score, d.lead as lead, d.threshold as threshold, d.margin as margin,
    w.path as path, w.start_s as start_s,
    w.start_s + w.seconds as end_s, -- Where the window ends, in seconds from the start of the recording.
    d.window_id as window_id
from decisions as d
join run_speakers as own using (run, split, speaker_no)
left join run_speakers as best
    on best.run = d.run and best.split = d.split and best.speaker_no = d.match_no
left join windows as w on w.window_id = d.window_id
where case when d.enrolled then not d.identified else d.accepted end
