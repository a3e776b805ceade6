-- One row per window that lies in no segment any more. The store keeps its vectors, in case the
-- manifest was cut by mistake, but fits no back end on them and passes none of them on.
with holders as (
    select corpus, name, recording, channel, start_s, end_s, false as excluded from segments
    union all
    select corpus, name, recording, channel, start_s, end_s, excluded from original_segments where excluded
),

held as (
    select window_id, excluded
    from windows as w
    join holders as h using (corpus, recording)
    where w.channel is not distinct from h.channel
        -- Windows lie on a grid of 16 kHz.
        and w.start_s >= h.start_s - 1 / 16000
        and w.start_s + w.seconds <= h.end_s + 1 / 16000
    union all
    select window_id, excluded
    from windows as w
    join holders as h on h.corpus = w.corpus and h.name = w.segment
    where w.recording is null
)

select
    window_id,
    count(excluded) > 0 as excluded -- True where a correction excludes its segment, and false where the source has lost it.
from windows
left join held using (window_id)
group by window_id
having coalesce(bool_and(excluded), true)
