-- Each metric as errors over a total, with one entry per recording, which is the unit of resampling.
with parts as (
    select
        run, system, file_id, 'der' as metric,
        miss_s + false_alarm_s + confusion_s as errors, speech_s as total
    from diarization_times
    union all
    select run, system, file_id, 'jer', jaccard_errors, reference_speakers from diarization_times
)

select
    run, system, metric,
    list(errors order by file_id) as errors,
    list(total order by file_id) as totals,
    -- The whole range of five recordings holds their median less than 95 times in 100.
    count(*) filter (total > 0) >= 6 as has_interval
from parts
group by run, system, metric
