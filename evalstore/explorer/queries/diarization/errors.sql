-- The stretches in error, from the longest on. With another system, those that it has no error in.
select file_id, error, speakers, start_s, end_s, count(*) over () as total
from diarization_errors as own
anti join (from diarization_errors where run = $run and system = $other) as other
    on other.file_id = own.file_id and other.start_s < own.end_s and other.end_s > own.start_s
where run = $run and system = $system
    and ($file::varchar is null or file_id = $file)
    and ($kind::varchar is null or error = $kind)
order by (end_s - start_s) * speakers desc, file_id, start_s, error
limit $limit offset $offset
