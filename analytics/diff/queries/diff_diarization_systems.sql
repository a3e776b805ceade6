-- A run's systems with their headline figures, from the lowest DER up.
select system, system as label, system as source, der, jer, miss, false_alarm, confusion
from diarization_results
where run = $run
order by der, system
