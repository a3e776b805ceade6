with checks as (
    select *, system as model from run_breakdowns where run = $run and breakdown = 'quarter'
)

select
    seconds, label as model, p.value::integer as quarter_size,
    p.estimate as predicted_dir, p.low as predicted_low, p.high as predicted_high,
    d.estimate as dir, f.estimate as far,
    case when d.finding = 'outside' then 'no' else 'yes' end as within
from (from checks where metric = 'predicted_dir') as p
join (from checks where metric = 'dir') as d using (run, model, seconds)
join (from checks where metric = 'far') as f using (run, model, seconds)
join run_models using (run, model)
where $only in ('', label)
order by seconds, position
