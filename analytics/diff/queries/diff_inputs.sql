-- One row per thing that two runs read differently. Content is shown by the start of a hash.
with sides as (from (values (0, $before), (1, $after)) as s(side, run)),

things as (
    select
        side,
        case input
            when 'trials' then 'trial list'
            when 'scores' then 'score set'
            else input
        end as what,
        coalesce(model, corpus, condition, score_set, trial_list, rttm, uem) as name,
        -- In store format 1, a null digest stands for the thing as it is now.
        left(md5(string_agg(distinct coalesce(digest, digest_now, ''), '' order by coalesce(digest, digest_now, ''))), 8) as content
    from sides
    join run_inputs using (run)
    join input_digests using (run, input_no)
    where input not in ('plan', 'vectors', 'store')
    group by all
),

audio as (select distinct side, corpus, segment, speaker, window_id from sides join run_audio using (run)),

own_windows as (
    select corpus, window_id, bool_or(side = 0) as in_before, bool_or(side = 1) as in_after
    from audio
    where window_id is not null
    group by all
),

corrected as (
    select
        side, number, created_at,
        format('{} {} {}: {}', number, kind, corpus, coalesce(segment, speaker)) as name,
        coalesce(speaker || ' to ' || other_speaker, 'excluded') as content
    from sides
    join run_corrections using (run)
),

found as (
    select
        0 as step, number, 'correction' as what, max(name) as name,
        max(content) filter (side = 0) as before, max(content) filter (side = 1) as after
    from corrected
    group by number, created_at
    having count(distinct side) = 1
    union all
    select 1, 0, what, name, max(content) filter (side = 0) as before, max(content) filter (side = 1) as after
    from things
    group by what, name
    having before is distinct from after
    union all
    select
        2, 0, 'windows', corpus,
        format('{:,} ({:,} only here)', count(*) filter (in_before), count(*) filter (not in_after)),
        format('{:,} ({:,} only here)', count(*) filter (in_after), count(*) filter (not in_before))
    from own_windows
    group by corpus
    having not bool_and(in_before and in_after)
    union all
    select distinct 3, 0, 'speaker', corpus || ': ' || segment, a.speaker, b.speaker
    from (select distinct corpus, segment, speaker from audio where side = 0) as a
    join (select distinct corpus, segment, speaker from audio where side = 1) as b using (corpus, segment)
    where a.speaker <> b.speaker
)

select what, name, before, after from found order by step, number, what, name
