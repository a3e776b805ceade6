select
    series, step::double as step, estimate, low, high,
    case when chosen then 'stands for the series' when shown_worse then 'shown worse' end as finding
from series_results
where run = $run
order by series, step
