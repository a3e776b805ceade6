select kind, name, change from run_changes where run = $run order by all
