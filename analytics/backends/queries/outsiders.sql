-- A model's windows of speakers who are not tested. One label in two corpora may be two people, but
-- leaving both out costs little and cannot leak. A length of 0 stands for whole segments.
with seen as (
    select corpus, speaker, segment, recording from windows semi join tested using (window_id)
),

offered as (
    select
        window_id, corpus, speaker, segment, recording,
        speaker = segment as unlabelled,
        case
            when $seconds = 0 then window_id in (select window_id from {whole_windows})
            else coalesce(seconds = $seconds, false)
        end as like_tested
    from windows
    anti join unlisted_windows using (window_id)
    semi join (from embeddings where model = $model) using (window_id)
    where list_contains($corpora::varchar[], corpus)
        or (len($corpora::varchar[]) = 0 and speaker <> segment)
),

barred as (
    select distinct corpus, speaker
    from offered
    where speaker in (select speaker from seen union all select speaker from named)
        or (unlabelled and regexp_extract(speaker, $first_part) in (from named))
        or (unlabelled and corpus in (select corpus from seen))
        or (corpus, segment) in (select corpus, segment from seen)
        or recording in (select recording from seen)
),

kept as (
    select * from offered anti join barred using (corpus, speaker)
    qualify like_tested or not bool_or(like_tested) over (partition by corpus)
)

select
    window_id, corpus, unlabelled,
    dense_rank() over (order by corpus, speaker) - 1 as speaker_no,
    (select count(*) from barred) as barred
from kept
order by speaker_no, window_id
