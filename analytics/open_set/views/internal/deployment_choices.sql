-- One row per run, length and model that is not shown worse than the best, with its cost on the
-- hardware that most of those models were timed on.
with candidates as (
    select run, seconds, model, kind, licence, dir
    from leading_group
    join models using (model)
    where leads is not false or model = recommended
),

usual_hardware as (
    select run, seconds, hardware
    from candidates
    join model_costs using (model)
    group by run, seconds, hardware
    qualify row_number() over (partition by run, seconds order by count(*) desc, hardware) = 1
),

costs as (
    select run, seconds, model, hardware, busy, real_time_factor, ms_per_4s_window
    from usual_hardware
    join model_costs using (hardware)
)

select run, seconds, model, kind, licence, dir, hardware, busy, real_time_factor, ms_per_4s_window
from candidates
left join costs using (run, seconds, model)
