select
    run, kind, protocol, notes, evalstore_version, created_at,
    case when run in (select run from given_runs) then 'given' else kind end as template
from runs
where run = $run
