-- One row per stretch that both runs scored, and in which only one has an error. Time is cut at every
-- boundary, in microseconds, and a running sum says what holds in each piece.
with sides as (
    select side, run, system, collar_s, skip_overlap
    from (values (0, $before, $system_before), (1, $after, $system_after)) as s(side, run, system)
    join diarization_results using (run, system)
),

reference as (
    select side, collar_s, file_id, speaker, start_s, end_s
    from sides
    join (select run, rttm from diarization_inputs where role = 'reference') using (run)
    join diarization_turns using (run, rttm)
),

-- Regions that both runs share need no look: neither has an error outside them.
regions as (
    select side, uem
    from sides
    join (select run, uem, digest from diarization_inputs where role = 'uem') using (run)
    qualify count(*) over (partition by digest) = 1
),

spans as (
    select side, error as what, file_id, start_s, end_s from sides join diarization_errors using (run, system)
    union all
    select side, 'speech', file_id, start_s, end_s from reference
    union all
    select side, 'collar', file_id, edge - collar_s, edge + collar_s
    from (select side, file_id, collar_s, unnest([start_s, end_s]) as edge from reference where collar_s > 0)
    union all
    select side, 'region', file_id, start_s, end_s from regions join uem_regions using (uem)
),

edges as (
    select side, what, file_id, round(unnest([start_s, end_s]) * 1e6)::bigint as tick, unnest([1, -1]) as step
    from spans
),

pieces as (
    select
        side, file_id, tick,
        lead(tick) over onward as next_tick,
        nullif(concat_ws(
            ', ',
            case when sum(sum(step) filter (own and what = 'miss')) over onward > 0 then 'miss' end,
            case when sum(sum(step) filter (own and what = 'false alarm')) over onward > 0 then 'false alarm' end,
            case when sum(sum(step) filter (own and what = 'confusion')) over onward > 0 then 'confusion' end
        ), '') as error,
        coalesce(sum(sum(step) filter (own and what = 'collar')) over onward, 0) = 0
            and (not skip_overlap or coalesce(sum(sum(step) filter (own and what = 'speech')) over onward, 0) < 2)
            and (side not in (select side from regions) or coalesce(sum(sum(step) filter (own and what = 'region')) over onward, 0) > 0)
            as scored
    from (
        select s.side, s.skip_overlap, e.side = s.side as own, what, file_id, tick, step
        from edges as e, sides as s
    )
    group by side, skip_overlap, file_id, tick
    window onward as (partition by side, file_id order by tick)
),

flipped as (
    select
        file_id, tick, b.next_tick, a.error as error_before, b.error as error_after,
        -- Pieces that touch have the same length of other time before them.
        b.next_tick - sum(b.next_tick - tick) over (partition by file_id, a.error, b.error order by tick) as gap
    from (from pieces where side = 0) as a
    join (from pieces where side = 1) as b using (file_id, tick)
    where a.scored and b.scored and (a.error is null) <> (b.error is null)
        and file_id in (select file_id from diarization_times where run = $before)
        and file_id in (select file_id from diarization_times where run = $after)
),

joined as (
    select file_id, error_before, error_after, min(tick) / 1e6 as start_s, max(next_tick) / 1e6 as end_s
    from flipped
    group by file_id, error_before, error_after, gap
),

heard as (
    select
        j.file_id, error_before, error_after, j.start_s, j.end_s,
        array_to_string(list_sort(list(distinct speaker) filter (side = 0)), ', ') as speaker_before,
        array_to_string(list_sort(list(distinct speaker) filter (side = 1)), ', ') as speaker_after
    from joined as j
    left join reference as r on r.file_id = j.file_id and r.start_s < j.end_s and j.start_s < r.end_s
    group by all
),

paths as (
    select file_id, min(path) as path from rttm_files where rttm in ($system_before, $system_after) group by file_id
)

select
    case when error_after is null then 'now right' else 'now wrong' end as flip,
    $system_before::varchar as system_before, $system_after::varchar as system_after,
    file_id, speaker_before, speaker_after,
    coalesce(error_before, 'right') as outcome_before, coalesce(error_after, 'right') as outcome_after,
    path, start_s, end_s
from heard
left join paths using (file_id)
order by flip desc, round(end_s - start_s, 6) desc, file_id, start_s
