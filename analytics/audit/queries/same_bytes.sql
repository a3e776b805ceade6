-- Each segment that overlaps an earlier one of its recording, with the one that reaches furthest.
with ordered as (
    select
        *,
        max({'end_s': end_s, 'corpus': corpus, 'name': name, 'speaker': speaker}) over (
            partition by recording, channel order by start_s, corpus, name
            rows between unbounded preceding and 1 preceding
        ) as earlier
    from segments
    where corpus in $corpora and recording is not null
)

select
    'same bytes' as evidence, corpus, name as segment, speaker,
    earlier.corpus as other_corpus, earlier.name as other_segment, earlier.speaker as other_speaker
from ordered
where start_s < earlier.end_s
order by corpus, name
