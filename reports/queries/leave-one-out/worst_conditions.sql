-- Each model's lowest DIR and highest FAR under the carried threshold, at the length nearest the headline.
with carried as (
    from robustness_results
    where run = $run and rule = 'combined' and choice = 'carried'
    qualify dense_rank() over (order by abs(seconds - $seconds), seconds) = 1
)

select
    label as model, seconds, clean.dir as clean_dir, clean.far as clean_far,
    first(condition order by c.dir, condition_no) as condition, min(c.dir) as dir,
    first(condition order by c.far desc, condition_no) filter (c.far > greatest(clean.far, target_far)) as far_condition,
    max(c.far) as far, first(far_high order by c.far desc, condition_no) as far_high,
    list(condition order by condition_no) filter (failed_windows > 0) as failed_under
from carried as c
join open_set_results as clean using (run, model, seconds, n_enroll, rule)
join open_set_settings using (run)
join run_models using (run, model)
where $only in ('', label)
group by label, position, seconds, clean.dir, clean.far
order by position
