-- Of two runs with different regions to score, those whose regions the store no longer has.
select run
from changed_inputs
where input = 'uem' and run in ($before, $after)
    and (select max(digest) from run_inputs where input = 'uem' and run = $before)
        is distinct from (select max(digest) from run_inputs where input = 'uem' and run = $after)
order by run
