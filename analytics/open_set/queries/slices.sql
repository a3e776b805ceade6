with labelled as (
    select run, seconds, window_id, unnest(map_entries(labels), recursive := true)
    from run_windows
    where role = 'probe'
),

varied as (
    select run, seconds, window_id, key as slice, coalesce(value, '') as value
    from labelled
    semi join (select key from labelled group by key having count(distinct value) > 1) using (key)
),

by_speaker as (
    select
        run, model, seconds, n_enroll, rule, slice, value, speaker_no,
        case when enrolled then 'dir' else 'far' end as metric,
        count_if(case when enrolled then identified else accepted end) as hits,
        count(*) as probes
    from decisions
    join varied using (run, seconds, window_id)
    where split = 0 and counted and n_enroll = (select max(n_enroll) from run_cells)
    group by run, model, seconds, n_enroll, rule, slice, value, speaker_no, enrolled
)

select
    run, 'slice' as breakdown, model as system, seconds, n_enroll, rule, slice as dimension, value, metric,
    count(*) as speakers,
    sum(b.probes) as cases,
    sum(hits) / sum(b.probes) as estimate,
    unnest(rate_interval(
        list(hits order by speaker_no), list(b.probes order by speaker_no),
        any_value(resamples), any_value(seed)
    ))
from by_speaker as b
join open_set_settings using (run)
group by run, model, seconds, n_enroll, rule, slice, value, metric
order by model, seconds, rule, slice, value, metric
