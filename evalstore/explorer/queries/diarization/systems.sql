-- Every system's figures, from the lowest DER on.
select system, der, der_low, der_high, miss, false_alarm, confusion, jer
from diarization_results
where run = $run
order by der, system
