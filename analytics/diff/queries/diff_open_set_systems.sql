-- A run's systems with their headline figures: the verdict's model first, then from the best down.
with galleries as (
    select model as system, max(gallery_size) as at_hand
    from operating_points
    where run = $run and seconds = $seconds and n_enroll = $n_enroll and not extrapolated
    group by model
)

select
    system, label, model as source, dir, far, top1, eer, threshold, gallery_size,
    coalesce(at_hand, gallery_size) as at_hand
from (
    select * rename (model as system)
    from open_set_summary
    where run = $run and seconds = $seconds and n_enroll = $n_enroll and ($rule is null or rule = $rule)
)
join run_systems using (run, system)
left join galleries using (system)
qualify row_number() over (partition by system order by rule) = 1
order by
    system in (select recommended from leading_group where run = $run and seconds = $seconds) desc,
    backend is not null, coalesce(dir, top1) desc, position, system
