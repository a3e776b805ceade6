select * exclude (run) from diarization_by_recording where run = $run order by file_id, system
