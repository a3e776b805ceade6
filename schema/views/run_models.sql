-- One row per run and model.
select
    run,
    model,
    label,
    position, -- The order in which the models were embedded, from 1.
    role = 'baseline' as is_baseline -- True for the model that the others are compared against.
from run_inputs
where input = 'model'
