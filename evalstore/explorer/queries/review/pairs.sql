with audited as (
    -- At 0, two speakers are as alike as close neighbours usually are, and at 1 as one person.
    select
        least((corpus, speaker), (other_corpus, other_speaker)) as one,
        greatest((corpus, speaker), (other_corpus, other_speaker)) as other,
        likeness,
        1 - (1 - likeness) / (1 - least(median(likeness) over (), 0.8)) as doubt
    from similar_speakers
    where run = $audit and model = $audit_model
),

confused as (
    select
        least((corpus, speaker), (other_corpus, other_speaker)) as one,
        greatest((corpus, speaker), (other_corpus, other_speaker)) as other,
        count(*) as errors,
        count(*) filter (accepted) as taken
    from mistakes
    group by one, other
)

select
    one[1] as corpus, one[2] as speaker, other[1] as other_corpus, other[2] as other_speaker,
    likeness, doubt, coalesce(errors, 0) as errors
from audited
full join confused using (one, other)
where doubt > 0.25 or taken > 1
