with failures as (
    select model, count(distinct window_id) as failed
    from embedding_failures
    join run_windows using (window_id)
    where run = $run
    group by model
),

closeness as (
    select model, min(scores[-1]) > 0.99999 and max(scores[1]) < 1.00001 as collapsed
    from probe_scores
    where run = $run
    group by model
),

best as (
    select model, min(eer) as eer from open_set_summary where run = $run group by model
)

select
    label as model, kind, failed, collapsed, eer, eer > 0.4 as at_chance,
    (select count(distinct window_id) from run_windows where run = $run) as windows
from run_models
join models using (model)
left join failures using (model)
left join closeness using (model)
left join best using (model)
where run = $run
order by position
