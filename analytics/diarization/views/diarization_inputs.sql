-- One row per diarization run and set that it read.
select
    run,
    role, -- reference, system or uem.
    position, -- The order in which the sets were named, from 0.
    rttm, uem, source, settings, digest
from run_inputs
where input in ('rttm', 'uem')
