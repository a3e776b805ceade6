select
    series, count(*) as checkpoints, any_value(metric) as metric, any_value(seconds) as seconds,
    any_value(model) filter (chosen) as model,
    any_value(estimate) filter (chosen) as estimate,
    arg_max(chosen, step) as last_is_chosen,
    first(step order by case when metric = 'eer' then estimate else -estimate end nulls last, step desc) as best_step,
    first(estimate order by case when metric = 'eer' then estimate else -estimate end) as best,
    count(*) filter (shown_worse) as shown_worse,
    count(*) filter (close) as close,
    bool_or(low is not null) as compared
from series_results
where run = $run
group by series
having count(*) > 1
order by series
