-- The rows of windows, less those of excluded segments, which stay only for an undo.
select *
from windows as w
where not exists (
    from original_segments as o
    where o.excluded and o.corpus = w.corpus and o.name = w.segment
        and o.recording is not distinct from w.recording
)
