-- One row per enrolled test speaker of split 0, length, enrolment count, rule and kind of session.
-- Unknown speakers have no enrolment to share a session with, so there is no FAR by session.
with enrolled_from as (
    select
        run, seconds, n_enroll, speaker_no,
        list(session) as sessions, list(recording) as recordings, bool_and(session is not null) as all_known
    from run_windows
    join run_cells using (run, seconds)
    where role = 'enroll' and position <= n_enroll
    group by run, seconds, n_enroll, speaker_no
),

probes as (
    select
        run, seconds, n_enroll, window_id, corpus, speaker,
        case
            when list_contains(sessions, session) or list_contains(recordings, recording) then 'same session'
            when session is not null and all_known then 'other session'
        end as probes_from
    from run_windows
    join enrolled_from using (run, seconds, speaker_no)
    where role = 'probe'
)

select
    run, model, seconds, n_enroll, rule, corpus, speaker, speaker_no,
    probes_from, -- same session where the probe shares a session or a file with its enrolment, else other session; null where that is not known.
    count(*)::integer as probes, -- The speaker's probes of that kind, failed ones included.
    count_if(identified)::integer as hits -- Those accepted under the right name.
from decisions
join probes using (run, seconds, n_enroll, window_id)
where split = 0 and enrolled
group by run, model, seconds, n_enroll, rule, corpus, speaker, speaker_no, probes_from
