-- One row per test speaker of split 0, cell, rule and metric: their probes and how many were hits.
with counts as (
    select
        run, model, seconds, n_enroll, split, rule, speaker_no, enrolled,
        count_if(counted)::integer as probes,
        count_if(case when enrolled then identified else accepted end)::integer as hits
    from decisions
    where split = 0
    group by run, model, seconds, n_enroll, split, rule, speaker_no, enrolled
)

select
    run, model, seconds, n_enroll, rule, corpus, speaker, speaker_no,
    case when enrolled then 'dir' else 'far' end as metric, -- dir for the speaker as enrolled, and far as a stranger.
    hits, -- Probes identified (dir) or accepted (far).
    probes -- The speaker's probes that count towards the rate.
from counts
join (select run, split, speaker_no, corpus, speaker from run_speakers) using (run, split, speaker_no)
