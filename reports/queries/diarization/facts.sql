select
    (select rttm from diarization_inputs where run = $run and role = 'reference') as reference,
    (select uem from diarization_inputs where run = $run and role = 'uem') as uem,
    count(*) as systems,
    any_value(recordings) as recordings,
    any_value(speech_s) as speech_s,
    any_value(collar_s) as collar_s,
    if(any_value(skip_overlap), 'left out', 'scored') as overlap,
    count(der_low) > 0 as has_intervals,
    -- A sign-flip test's smallest p-value is 2 / 2^recordings, and Holm multiplies it by the pairs.
    count(*) * (count(*) - 1) * pow(0.5, any_value(recordings)) <= 0.05 as can_compare
from diarization_results
where run = $run
group by run
