-- One row per open-set run, model and way of scoring it: the names in the model column of results.
-- Imported 1:N results stand there as a model does.
select
    run,
    concat_ws('+', model, backend) as system, -- The model's name, or MODEL+BACKEND.
    model, -- The model's name in this store, or that of imported results.
    backend, -- The back end that is paired with the cosine; null for the model itself.
    concat_ws('+', label, backend) as label, -- The system's name as reports show it.
    position, -- Its place among the run's systems, from 1. A back end has its model's.
    is_baseline and backend is null as is_baseline -- True for the one that the other models are compared against.
from run_models
join (select run, unnest(list_prepend(null, paired_backends)) as backend from open_set_settings) using (run)
union all
select
    run, score_set as system, score_set as model, null as backend, score_set as label, position,
    role = 'baseline' as is_baseline
from run_inputs
semi join given_runs using (run)
where input = 'scores'
