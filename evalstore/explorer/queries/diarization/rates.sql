-- The rates of the chosen recordings.
select
    sum(miss_s + false_alarm_s + confusion_s) / nullif(sum(speech_s), 0) as der,
    sum(miss_s) / nullif(sum(speech_s), 0) as miss,
    sum(false_alarm_s) / nullif(sum(speech_s), 0) as false_alarm,
    sum(confusion_s) / nullif(sum(speech_s), 0) as confusion
from diarization_times
where run = $run and system = $system and ($file::varchar is null or file_id = $file)
