-- Conditions are measured in the gallery at hand, so clean speech is taken at that size too.
with clean as (
    select *, 'clean' as condition, 0 as condition_no, unnest(['carried', 'again']) as choice
    from (
        from operating_points
        semi join open_set_settings using (run, target_far)
        semi join robustness_results using (run, model, seconds, n_enroll)
        where run = $run and not promised and not extrapolated
        qualify gallery_size = max(gallery_size) over (partition by model, seconds)
    )
),

every as (
    from (from clean union all by name from robustness_results) where run = $run and rule = 'combined'
)

select
    seconds, label as model, condition, c.dir, c.dir_low, c.dir_high, c.far, c.far_high,
    a.threshold as new_threshold, a.dir as new_dir, a.dir_low as new_dir_low, a.dir_high as new_dir_high,
    a.far as new_far, a.far_high as new_far_high, c.failed_windows
from (from every where choice = 'carried') as c
left join (from every where choice = 'again') as a using (run, model, seconds, condition)
join (select run, system as model, label, position from run_systems) using (run, model)
order by seconds, position, label, c.condition_no
