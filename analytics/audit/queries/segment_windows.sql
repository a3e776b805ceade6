-- The windows that stand for each segment: of those that the model has a vector for, the longest.
select
    s.corpus, s.name as segment, s.speaker, s.path, s.recording, w.start_s, w.seconds,
    window_id,
    round(w.start_s - s.start_s, 2) as offset_s
from embeddings
join windows as w using (window_id)
join segments as s
    on s.corpus = w.corpus and s.name = w.segment and s.recording is not distinct from w.recording
where model = $model and s.corpus in $corpora
    and coalesce(w.start_s >= s.start_s - 1e-3 and w.start_s + w.seconds <= s.end_s + 1e-3, true)
qualify w.seconds is not distinct from max(w.seconds) over (partition by s.corpus, s.name)
order by s.corpus, s.speaker, s.name, w.start_s
