from run_breakdowns
where breakdown <> 'slice' or (run, dimension, value) not in (from hidden_groups)
