-- One row per open-set run: how many of its probes were recorded together with their enrolment.
with enrolled_from as (
    select run, seconds, speaker_no, list(session) as sessions, list(recording) as recordings
    from run_windows
    where role = 'enroll'
    group by run, seconds, speaker_no
),

probes as (
    select
        run,
        coalesce(list_contains(recordings, recording), false) as shares_file,
        coalesce(list_contains(sessions, session), false) as shares_session,
        session is null as unlabelled
    from run_windows
    join enrolled_from using (run, seconds, speaker_no)
    where role = 'probe'
)

select
    run,
    avg(shares_file::integer) as same_file, -- The share of probes from a file that gave an enrolment.
    avg((shares_file or shares_session)::integer) as same_session, -- The share from such a file or session.
    avg((unlabelled and not shares_file)::integer) as no_session -- The share from another file, of an unknown session.
from probes
group by run
union all
select run, same_file, same_session, no_session from summarised_runs where same_file is not null
