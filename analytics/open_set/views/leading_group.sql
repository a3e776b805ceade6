-- One row per run, window length and trained model, at the most enrolments, under rule grid in
-- split 0: whether the model is in the group that was not shown worse than the best. Shown worse
-- means a Holm p-value of at most 0.05, and a lower DIR in at least four splits of five.
with rated as (
    select
        run, seconds, n_enroll, model, dir, far,
        first(model) over (partition by run, seconds order by dir desc, far, position) as best
    from open_set_summary
    join (select run, max(n_enroll) as n_enroll from run_cells group by run) using (run, n_enroll)
    join (select run, model, position from run_models) using (run, model)
    join (select model from models where kind <> 'untrained') using (model)
    where rule = 'grid'
),

both_ways as (
    select run, seconds, model, other as best, p_holm, detectable from pairwise_comparisons
    union all
    select run, seconds, other, model, p_holm, detectable from pairwise_comparisons
),

-- The paired test holds each threshold fixed, so a lucky threshold passes for a better model. Other
-- splits choose it again, and a real gap shows in them too.
across_splits as (
    select run, seconds, rated.model, avg((top.dir > own.dir)::integer) as splits_behind
    from rated
    join open_set_results as own using (run, seconds, n_enroll, model)
    join open_set_results as top using (run, seconds, n_enroll, split, rule)
    where rule = 'grid' and top.model = best
    group by run, seconds, rated.model
)

select
    run, seconds, n_enroll, model, dir, far,
    best, -- The model with the highest DIR.
    p_holm, -- Holm's p-value, over all pairs, for the gap to the best.
    splits_behind, -- The share of splits in which the best has the higher DIR.
    detectable,
    case when count(detectable) over (partition by run, seconds) > 0
        then model = best or p_holm > 0.05 or splits_behind < 0.8
    end as leads -- True in the leading group; null with one model, or too few speakers to compare.
from rated
join across_splits using (run, seconds, model)
left join both_ways using (run, seconds, model, best)
