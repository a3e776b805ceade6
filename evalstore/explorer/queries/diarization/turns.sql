-- Who speaks then, in the reference and in each system.
select rttm, rttm = protocol as is_reference, speaker, mapped_to, start_s, end_s
from diarization_turns
join runs using (run)
where run = $run and file_id = $file and start_s < least($end + 2, $start + 60) and end_s > $start - 2
order by is_reference desc, rttm, speaker, start_s
