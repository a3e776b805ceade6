-- One row per run whose inputs are still what it read. run_changes says why any other is missing.
select run from runs anti join run_changes using (run)
