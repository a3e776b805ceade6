-- A clip can be given only to a speaker of its own corpus. In another, a name is somebody else's.
with audited as (
    -- At 1, a clip fits the other speaker better by as much as clips usually fit their own.
    select
        corpus, segment, speaker, closest as other_speaker, own_score, closest_score,
        (closest_score - own_score) / $gap::double as doubt
    from suspect_segments
    where run = $audit and model = $audit_model and closest_score > own_score
        and closest_corpus = corpus
),

as_probes as (
    select
        corpus, segment, speaker, count(*) as errors,
        min(other_speaker) filter (enrolled and confused and other_corpus = corpus) as other_speaker
    from mistakes
    group by corpus, segment, speaker
),

suspects as (
    select
        corpus, segment, speaker, coalesce(audited.other_speaker, p.other_speaker) as other_speaker,
        own_score, closest_score, doubt, coalesce(errors, 0) as errors
    from audited
    full join as_probes as p using (corpus, segment, speaker)
    where doubt is not null or p.other_speaker is not null
),

-- A wrong enrolment also lets the other speaker in under this name.
as_enrolments as (
    select s.corpus, s.segment, count(*) as let_in
    from suspects as s
    semi join (
        select w.corpus, segment from run_windows join windows as w using (window_id)
        where run = $run and role = 'enroll'
    ) using (corpus, segment)
    join mistakes as m
        on m.corpus = s.corpus and m.speaker = s.other_speaker
        and m.other_corpus = s.corpus and m.other_speaker = s.speaker
    group by s.corpus, s.segment
)

select suspects.* replace (errors + coalesce(let_in, 0) as errors), corpus as other_corpus
from suspects
left join as_enrolments using (corpus, segment)
