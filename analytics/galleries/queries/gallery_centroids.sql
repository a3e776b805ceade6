-- A speaker's first window of each clip counts first, then the second. A null $n_enroll takes all.
with scaled as (
    select speaker, place, clip_no, vector::double[] as raw, if($raw, raw, unit_length(raw)) as unit
    from enrolments
    where gallery = $gallery
    qualify coalesce(row_number() over (partition by speaker order by place, clip_no) <= $n_enroll, true)
),

gathered as (
    select speaker, list(unit order by place, clip_no) as vectors from scaled group by speaker
),

summed as (
    select speaker, vector_sum(vectors) as total from gathered
)

select speaker, unit_length(total) as centroid
from summed
where list_dot_product(total, total) > 0
order by speaker
