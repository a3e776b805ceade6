-- Reports count these by kind.
select
    run, corpus, number, kind, null::varchar as segment, 'withheld' as speaker,
    null::varchar as other_speaker, date_trunc('day', created_at)::timestamp as created_at
from run_corrections
