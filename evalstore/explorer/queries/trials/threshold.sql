-- The lowest threshold that keeps to the target FAR.
with ranked as (select list_reverse_sort(list(score)) as scores from scored where not target)

select nextafter(scores[floor($far * len(scores) + 1e-9)::bigint + 1], 'inf'::double) as threshold
from ranked
