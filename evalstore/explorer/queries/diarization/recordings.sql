-- The recordings, from the highest DER on.
select file_id, der, miss, false_alarm, confusion, reference_speakers, system_speakers
from diarization_by_recording
where run = $run and system = $system
order by der desc, file_id
