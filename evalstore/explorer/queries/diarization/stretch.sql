-- A stretch in error with up to 2 s on each side, and the audio that a system of the run heard.
with heard as (
    select path, audio_sha256
    from rttm_files
    semi join (from run_inputs where run = $run) using (rttm)
    where file_id = $file and audio_sha256 is not null
    order by rttm
    limit 1
),

spoken as (select max(end_s) as last_s from diarization_turns where run = $run and file_id = $file)

select distinct
    audio_sha256 as recording, path, null::integer as channel,
    greatest(e.start_s - 2, 0) as start_s,
    least(e.end_s + 2, greatest(last_s, e.end_s), greatest(e.start_s - 2, 0) + 60)
        - greatest(e.start_s - 2, 0) as seconds
from diarization_errors as e
cross join spoken
left join heard on true
where run = $run and file_id = $file and e.start_s = $start and e.end_s = $end
