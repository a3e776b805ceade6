with marks as (
    select
        case when metric = 'dir' then 'DIR' else 'Mean DIR' end as metric,
        label as model, position as colour, 'point' as mark, difference as x, seconds as y, low, high
    from comparisons
    join run_models using (run, model)
    where run = $run and rule = 'combined' and n_enroll = $n_enroll
)

from marks
union all by name
select distinct metric, 0 as colour, 'vertical' as mark, 0 as x from marks
order by metric desc, colour, y
