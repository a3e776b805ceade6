-- The run to review where none is named.
select run from runs join open_set_settings using (run) anti join given_runs using (run)
order by leave_one_out desc, created_at desc limit 1
