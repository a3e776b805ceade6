select
    label as model, slice, $short_path(value, 2) as value,
    d.speakers as known_speakers, d.rate as dir, d.low as dir_low, d.high as dir_high,
    f.speakers as unknown_speakers, f.rate as far, f.low as far_low, f.high as far_high,
    d.finding as dir_finding, f.finding as far_finding
from (from slice_results where metric = 'dir') as d
full join (from slice_results where metric = 'far') as f
    using (run, model, seconds, n_enroll, rule, slice, value)
join (select run, system as model, label, position from run_systems) using (run, model)
where run = $run and rule = 'combined' and seconds = $seconds and $only in ('', label)
-- A column such as session can have thousands of values; slice_results has them all.
qualify row_number() over (partition by label, slice order by f.speakers desc, value) <= 25
    or coalesce(d.finding, f.finding) is not null
order by position, label, slice, value
