-- The files that the store was filled from, and that a file would replace. Of a folder, only lists
-- and labels count, so that a report may be written there again. A path may lead through a shard.
with sources as (
    select source from corpora
    union select source from trial_lists
    union select source from score_sets
    union select source from rttms
    union select source from uems
    union select source from models
),

audio as (
    select path from source_segments
    union all select clip from enrolments
    union all select path from rttm_files
    union all select path from condition_sources
)

select source from sources
where source in $paths or (source in $folders and regexp_matches(
    lower($name), '\.(rttm|uem|scp|ark)(\.gz)?$|^(segments|\w+2\w+)$'
))
union all select path from audio
where list_bool_or([starts_with(replace(path, '\', '/') || '/', replace(p, '\', '/') || '/') for p in $paths])
limit 1
