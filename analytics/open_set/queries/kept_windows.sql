-- The planned windows of the segments that the run's filter keeps, with the labels to slice by.
with kept as (
    select * from segments where corpus in $corpora and ({where})
),

labelled as (
    select
        p.*, w.session, w.recording, w.channel, w.start_s, w.start_s + w.seconds as end_s,
        map_concat(k.attributes, map {
            'corpus': k.corpus, 'language': k.language, 'session': w.session,
            'sample_rate': r.sample_rate::varchar, 'format': r.format
        }) as labels
    from {plan} as p
    join windows as w using (window_id)
    join kept as k on k.corpus = w.corpus and k.name = w.segment
    left join recordings as r on r.recording = w.recording
    where p.seconds in $lengths
)

select * replace (map_from_entries(list_transform($slices::varchar[], lambda s: (s, labels[s]))) as labels)
from labelled
