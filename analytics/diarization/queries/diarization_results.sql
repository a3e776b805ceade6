with rated as materialized (
    select
        run, system, metric,
        list_sum(errors) / nullif(list_sum(totals), 0) as rate,
        case when has_interval then pooled_interval(errors, totals) end as limits
    from diarization_totals
),

pooled as (
    select
        run, system,
        sum(miss_s order by file_id) / sum(speech_s order by file_id) as miss,
        sum(false_alarm_s order by file_id) / sum(speech_s order by file_id) as false_alarm,
        sum(confusion_s order by file_id) / sum(speech_s order by file_id) as confusion,
        sum(speech_s order by file_id) as speech_s,
        count(*) as recordings
    from diarization_times
    group by run, system
)

select
    pooled.*,
    d.rate as der, d.limits.low as der_low, d.limits.high as der_high,
    j.rate as jer, j.limits.low as jer_low, j.limits.high as jer_high,
    getvariable('collar_s') as collar_s,
    getvariable('skip_overlap') as skip_overlap
from pooled
join (from rated where metric = 'der') as d using (run, system)
join (from rated where metric = 'jer') as j using (run, system)
order by system
