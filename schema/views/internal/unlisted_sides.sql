-- One row per generated trial list and segment of it that its corpus has lost or excludes.
with named as (
    select distinct trial_list, drawn_from as corpus, unnest(utterances) as name
    from trial_sides
    join trial_lists using (trial_list)
    where drawn_from is not null
)

select
    trial_list,
    name as segment, -- The segment's name.
    excluded is not null as excluded -- True where a correction excludes it, and false where the source has lost it.
from named
anti join segments using (corpus, name)
left join (select corpus, name, excluded from original_segments) using (corpus, name)
