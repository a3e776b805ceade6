-- The groups that the run has results for.
select distinct slice, value from slice_results where run = $run order by slice, value
