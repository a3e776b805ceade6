-- The corpora that hold the list's utterances.
select distinct corpus from run_inputs where run = $run and role = 'tested' and corpus is not null
