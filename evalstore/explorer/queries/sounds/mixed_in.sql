-- A condition's recordings in the order that embed gives them, wherever their corpus now lies.
select recording, coalesce(moved.path, s.path) as path, channel, start_s, seconds
from condition_sources as s
left join (
    select corpus as source_corpus, recording, min(path) as path
    from segments
    where $condition::varchar is not null
    group by corpus, recording
) as moved using (source_corpus, recording)
where condition = $condition
order by recording, start_s, channel
