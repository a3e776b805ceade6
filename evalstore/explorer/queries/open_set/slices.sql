-- DIR and FAR by group.
select
    slice, value,
    max(rate) filter (metric = 'dir') as dir,
    max(rate) filter (metric = 'far') as far,
    max(speakers) as speakers,
    string_agg(upper(metric) || ' ' || finding, ', ' order by metric) as findings
from slice_results
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and rule = $rule
group by slice, value
order by slice, value
