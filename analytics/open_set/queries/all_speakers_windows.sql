-- Leave-one-out's windows. Everybody gives probes, and whoever has one beside a full enrolment is
-- enrolled. Where the filter took an enrolment window, the last probe takes its place.
with lengths as (
    select seconds, coalesce($enroll_seconds::double, seconds) as enroll_seconds
    from unnest($seconds::double[]) as _ (seconds)
),

offered as (
    select p.* replace (l.seconds as seconds, row_number() over (
        partition by l.seconds, corpus, speaker
        order by role = 'probe', case when role = 'enroll' then position else -position end
    ) as position)
    from lengths as l
    join planned as p on p.seconds = l.enroll_seconds
),

enrolments as (
    from offered
    where position <= $n_enroll
    qualify count(*) over (partition by seconds, corpus, speaker) = $n_enroll
),

enrolled_from as (
    select
        seconds, corpus, speaker, list(window_id) as ids, list(session) as sessions,
        list({'recording': recording, 'channel': channel, 'start_s': start_s, 'end_s': end_s}) as spans
    from enrolments
    group by seconds, corpus, speaker
),

candidates as (
    select
        planned.*,
        coalesce(list_contains(sessions, session), false) as shares_session,
        ids is not null and not list_contains(ids, window_id)
            and len(list_filter(spans, lambda e:
                e.recording = recording and coalesce(e.channel = channel, true)
                and e.start_s < end_s - 1e-6 and start_s < e.end_s - 1e-6
            )) = 0
            and not ($cross_session and (shares_session or session is null)) as is_free,
        -- A plan keeps its own probes apart from its enrolments, but not from another length's.
        (role = 'enroll')::integer + 2 * (shares_session and seconds <> enroll_seconds)::integer as tier
    from planned
    join lengths using (seconds)
    left join enrolled_from using (seconds, corpus, speaker)
),

probes as (
    select *, min(tier) filter (is_free) over (partition by seconds, corpus, speaker) as best_tier
    from candidates
    qualify best_tier is null or (is_free and tier = best_tier)
)

select
    seconds, window_id, corpus, speaker, 'probe' as role,
    row_number() over (partition by seconds, corpus, speaker order by probes.role = 'enroll', probes.position)::integer as position,
    session, recording, labels
from probes
qualify row_number() over (partition by seconds, corpus, speaker order by probes.role = 'enroll', probes.position) <= $n_probes
union all
select seconds, window_id, corpus, speaker, 'enroll', position::integer, session, recording, labels
from enrolments
semi join (from probes where is_free) using (seconds, corpus, speaker)
