select series, mark, step::double as x, estimate as y, low, high
from series_results
cross join (values ('band'), ('line'), ('star')) as _ (mark)
where run = $run and (chosen or mark <> 'star')
order by series, mark, x
