-- One row per model and planned length: how many windows have neither a vector nor a failure.
with planned as (
    select seconds, window_id from {plan} where corpus in $corpora
),

done as (
    select model, seconds, count(distinct window_id) as done
    from embedding_attempts
    join planned using (window_id)
    group by model, seconds
)

select model, seconds, planned, planned - coalesce(done, 0) as missing
from models
cross join (select seconds, count(*) as planned from planned group by seconds)
left join done using (model, seconds)
order by added_at, model, seconds
