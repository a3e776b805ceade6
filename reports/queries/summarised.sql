select hidden_groups from summarised_runs where run = $run
