-- One row per run, window length and contender, at the most enrolments: whether the model is in the
-- group that was not shown worse than the best. Floors such as mfcc contend only as the given
-- baseline, or where no model is trained. Shown worse means a Holm p-value of at most 0.05 for the gap
-- in mean_dir. Runs of store format 1 tested DIR under rule grid, and the gap must also show in four
-- splits of five.
with ranking as (
    select run, seconds, system as model, estimate as mean_dir
    from run_breakdowns
    where breakdown = 'ranking'
),

rated as (
    select
        run, seconds, n_enroll, model, dir, far, ranking.mean_dir, is_baseline,
        first(model) over (
            partition by run, seconds order by coalesce(ranking.mean_dir, dir) desc, far, position
        ) as best
    from open_set_summary
    join (select run, max(n_enroll) as n_enroll from run_cells group by run) using (run, n_enroll)
    join (select run, model, position, is_baseline from run_models) using (run, model)
    join (select model from models where kind <> 'untrained') using (model)
    left join ranking using (run, seconds, model)
    where rule in ('combined', 'grid')
    qualify ranking.mean_dir is not null or count(ranking.mean_dir) over (partition by run) = 0
),

both_ways as (
    select run, seconds, model, other, difference, p_holm, detectable from pairwise_comparisons
    union all
    select run, seconds, other, model, -difference, p_holm, detectable from pairwise_comparisons
),

kept_baselines as (
    select run, seconds, model as kept
    from rated
    semi join (from runs where not list_contains(filled_in, 'baseline')) using (run)
    anti join (from both_ways where difference < 0 and p_holm <= 0.05) using (run, seconds, model)
    where is_baseline and mean_dir is not null
),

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
    best, -- The model with the highest mean_dir.
    p_holm, -- Holm's p-value, over all pairs, for the gap to the best.
    splits_behind, -- In a run with splits, the share of them in which the best has the higher DIR.
    detectable,
    case when count(detectable) over (partition by run, seconds) > 0
        then model = best or p_holm > 0.05 or (mean_dir is null and splits_behind < 0.8)
    end as leads, -- True in the leading group; null with one contender, or too few speakers to compare.
    mean_dir, -- DIR under rule combined, averaged over six FARs from the target to ten times it; null where a run with splits has one model.
    coalesce(kept, best) as recommended -- The model given as the baseline, unless another is shown to beat it; else the best.
from rated
left join across_splits using (run, seconds, model)
left join (select * rename (other as best) from both_ways) using (run, seconds, model, best)
left join kept_baselines using (run, seconds)
