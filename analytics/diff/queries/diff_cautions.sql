-- What a reader of these runs' figures must know about their data.
select caution
from (
    select 1 as step, 'The voices are synthetic, so the figures say nothing about real speech.' as caution
    from run_inputs
    join corpora using (corpus)
    where run in ($before, $after) and synthetic
    union
    select 2, 'The speaker labels of run ' || run || ' were provisional.'
    from runs
    where run in ($before, $after) and provisional
    union
    select 3, 'Run ' || run || ' was made in store format 1, which did not record what it read.'
    from run_inputs
    where run in ($before, $after) and digest = 'other'
)
order by step, caution
