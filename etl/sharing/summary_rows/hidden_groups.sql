-- The slices, and the groups of gates, of fewer than five speakers. Where those of a label add up to
-- fewer than five, the next smallest goes too, or else the whole less the rest would give their figures.
with sizes as (
    select
        run, dimension, value,
        coalesce(min(nullif(speakers, 0)), max(cases)) as size
    from run_breakdowns
    where breakdown = 'slice'
    group by all
    union all
    -- A check with no loss was hidden when this copy was made.
    select run, dimension, value, coalesce(min(nullif(units, 0)), 0) as size
    from gate_checks
    where breakdown = 'slice' and loss is not null
    group by all
)

select run, dimension, value
from sizes
qualify size < 5 or dimension = 'speaker' or sum(size) over (
    partition by run, dimension order by size, value rows between unbounded preceding and 1 preceding
) < 5
