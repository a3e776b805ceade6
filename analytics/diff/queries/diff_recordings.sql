-- One row per metric, on the recordings of both runs: the rates, and each recording's part in them.
with parts as (
    select
        run, system, file_id,
        unnest(['der', 'jer', 'miss', 'false_alarm', 'confusion']) as metric,
        unnest([miss_s + false_alarm_s + confusion_s, jaccard_errors, miss_s, false_alarm_s, confusion_s]) as errors,
        unnest([speech_s, reference_speakers, speech_s, speech_s, speech_s]) as total
    from diarization_times
)

select
    metric,
    [
        sum(a.errors order by file_id) / nullif(sum(a.total order by file_id), 0),
        sum(b.errors order by file_id) / nullif(sum(b.total order by file_id), 0)
    ] as rates,
    list(b.errors - a.errors order by file_id) as gaps,
    list(b.total order by file_id) as totals,
    bool_and(a.total = b.total) and (
        select count(distinct digest) = 1 from diarization_inputs where role = 'reference' and run in ($before, $after)
    ) as same_speech
from (from parts where run = $before and system = $system_before) as a
join (from parts where run = $after and system = $system_after) as b using (file_id, metric)
group by metric
