-- One row per test speaker of split 0 and cell: closed-set results, with no rule.
with counts as (
    select
        run, model, seconds, n_enroll, split, speaker_no, enrolled,
        count(*)::integer as probes,
        count_if(correct)::integer as hits,
        list_reverse_sort(list(score) filter (score is not null)) as scores
    from probe_matches
    where split = 0 and part = 'test'
    group by run, model, seconds, n_enroll, split, speaker_no, enrolled
)

select
    run, model, seconds, n_enroll, corpus, speaker, speaker_no, enrolled,
    probes, -- The speaker's probes, failed ones included.
    hits, -- Probes whose best match is their own speaker.
    case when enrolled then hits / probes end as top1, -- hits / probes; null for an unknown speaker.
    scores -- Each probe's best cosine, highest first.
from counts
join (select run, split, speaker_no, corpus, speaker from run_speakers) using (run, split, speaker_no)
