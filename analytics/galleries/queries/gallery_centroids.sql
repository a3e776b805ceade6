-- The arithmetic of the centroids view, on the rows of gallery_enrolments.
with scaled as (
    select speaker, position, vector::double[] as raw, if($raw, raw, unit_length(raw)) as unit
    from chosen
),

gathered as (
    select speaker, list(unit order by position) as vectors from scaled group by speaker
),

summed as (
    select speaker, len(vectors) as n_windows, vector_sum(vectors) as total from gathered
)

select speaker, n_windows, unit_length(total) as centroid
from summed
where list_dot_product(total, total) > 0
order by speaker
