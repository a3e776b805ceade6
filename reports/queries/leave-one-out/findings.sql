select slice, $short_path(value, 2) as value, finding, speakers, rate, low, high
from slice_results
where run = $run and model = $model and seconds = $seconds and rule = 'combined' and finding is not null
order by metric desc, finding desc, case when metric = 'far' then -low else high end, slice, value
