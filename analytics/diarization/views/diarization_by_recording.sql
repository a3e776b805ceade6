-- One row per diarization run, system and recording. Rates are null where no speech was scored.
select
    run, system, file_id,
    (miss_s + false_alarm_s + confusion_s) / nullif(speech_s, 0) as der, -- Diarization error rate.
    miss_s / nullif(speech_s, 0) as miss, -- Missed speech over reference speech.
    false_alarm_s / nullif(speech_s, 0) as false_alarm, -- False alarms over reference speech.
    confusion_s / nullif(speech_s, 0) as confusion, -- Speech given to the wrong speaker, over reference speech.
    jaccard_errors / nullif(reference_speakers, 0) as jer, -- Jaccard error rate.
    speech_s, reference_speakers, system_speakers
from diarization_times
