-- The windows of every speaker who can fill the protocol at all of its lengths.
with sessions as (
    select corpus, speaker, seconds, role, session, min(position) as position
    from planned
    where $cross_session and session is not null
    group by corpus, speaker, seconds, role, session
    having count(*) >= case when role = 'enroll' then $n_enroll else $n_probes end
),

session_pairs as (
    select
        corpus, speaker, seconds,
        arg_min({'enroll': e.session, 'probe': p.session}, (e.position, p.position)) as pair
    from sessions as e
    join sessions as p using (corpus, speaker, seconds)
    where e.role = 'enroll' and p.role = 'probe' and e.session <> p.session
    group by corpus, speaker, seconds
),

numbered as (
    select
        * exclude (position, pair),
        row_number() over (
            partition by corpus, speaker, seconds, role order by position
        )::integer as position
    from planned
    left join session_pairs using (corpus, speaker, seconds)
    where not $cross_session or session = case when role = 'enroll' then pair.enroll else pair.probe end
)

select seconds, window_id, corpus, speaker, role, position, session, recording, labels
from numbered
where position <= case when role = 'enroll' then $n_enroll else $n_probes end
qualify count(*) over (partition by corpus, speaker) = len($seconds) * ($n_enroll + $n_probes)
