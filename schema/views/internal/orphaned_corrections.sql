-- The corrections that change nothing because their speaker has left the source. No copy has them.
select number
from corrections as c
anti join source_segments using (corpus, speaker)
where state in ('gone', 'other audio')
    -- Another merge may lead through this one.
    and not (kind = 'merge' and exists (
        from corrections as other
        where other.corpus = c.corpus and other.kind = 'merge' and other.state = 'applied'
            and c.speaker in (other.speaker, other.other_speaker)
    ))
