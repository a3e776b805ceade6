-- One row per run and model. A series has one, of the checkpoint that stands for it.
select
    run,
    model,
    label,
    position, -- The order in which the models were embedded, from 1.
    role = 'baseline' as is_baseline -- True for the model that the others are compared against.
from run_inputs
where input = 'model' and role <> 'checkpoint'
