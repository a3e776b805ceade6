with speakers as (select distinct corpus, speaker from segments),

fine as (from corrections where kind = 'confirm'),

-- What has been corrected is no longer in the corpus as it was listed.
open_items as (
    select 'clip' as kind, clips.*, path
    from clips
    join (select corpus, name as segment, speaker, path from segments) using (corpus, segment, speaker)
    anti join fine using (corpus, segment)
    union all by name
    select 'pair' as kind, p.*
    from pairs as p
    semi join speakers using (corpus, speaker)
    semi join speakers as s on s.corpus = p.other_corpus and s.speaker = p.other_speaker
    anti join fine as f
        on f.corpus = p.corpus and least(f.speaker, f.other_speaker) = least(p.speaker, p.other_speaker)
        and greatest(f.speaker, f.other_speaker) = greatest(p.speaker, p.other_speaker)
)

select
    *,
    coalesce(doubt >= 0.5, false) as likely,
    row_number() over (
        order by likely desc, errors desc, doubt desc nulls last, corpus, speaker, other_speaker, segment
    ) as place
from open_items
