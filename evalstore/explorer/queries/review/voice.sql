-- A few of a speaker's clips, from different sessions where there are any.
select corpus, speaker, name as segment, session, path, count(*) over () as clips
from segments
where corpus = $corpus and speaker = $speaker and name is distinct from $segment
order by row_number() over (partition by session order by name), session
limit 3
