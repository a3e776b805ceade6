with points as (
    select
        model, rule, target_far, threshold, dir, dir_low, dir_high, far, far_high, misidentification,
        case when supported then 'measured' else 'too few speakers' end as basis
    from operating_points
    where run = $run and not promised
    union all by name
    select model, rule, threshold, dir, dir_low, dir_high, far, far_high, misidentification, 'measured' as basis
    from open_set_summary
    where run = $run and rule = 'fixed'
)

select label as model, points.* exclude (model)
from points
join (select system as model, label, position from run_systems where run = $run) using (model)
order by list_position(['strict', 'combined', 'fixed'], rule), target_far, position
