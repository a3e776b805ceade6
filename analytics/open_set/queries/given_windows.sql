-- The windows of a given list, under its labels. A stranger whom nobody names goes by the probe's id.
with distinct_probes as (
    select *, coalesce(label, case when $from_corpus then corpus_label end, utterance) as speaker
    from listed
    where window_id is not null
    qualify role = 'enroll' or row_number() over (partition by role, window_id order by row_no) = 1
)

select
    0::double as seconds, window_id, corpus, speaker, role,
    row_number() over (partition by role, enrolled, speaker order by row_no) as position,
    session, recording, map {}::map(varchar, varchar) as labels, utterance, enrolled
from distinct_probes
