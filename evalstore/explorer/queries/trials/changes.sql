-- Whether the trials and imported scores are still those that the run read.
select concat_ws(' ', kind, name, change) as what
from run_changes
where run = $run and kind in ('trial list', 'score set')
