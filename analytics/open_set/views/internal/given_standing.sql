-- One row per run on given lists and contender: whether it is in the group that was not shown worse
-- than the best, in mean_dir under rule strict. Models with random weights do not contend.
with ranking as (
    select
        run, system, label, position, estimate as mean_dir,
        first(system) over (partition by run order by estimate desc, position) as best
    from run_breakdowns
    semi join given_runs using (run)
    join (select run, system, label, position from run_systems) using (run, system)
    where breakdown = 'ranking'
),

both_ways as (
    select run, model as system, other as best, p_holm, detectable from pairwise_comparisons
    union all
    select run, other, model, p_holm, detectable from pairwise_comparisons
)

select
    run, system, label, position,
    mean_dir, -- DIR under rule strict, averaged over six FARs from the target to ten times it.
    best, -- The system with the highest mean_dir.
    p_holm, -- Holm's p-value, over all pairs, for the gap to the best.
    detectable,
    case when count(detectable) over (partition by run) > 0
        then system = best or p_holm > 0.05
    end as leads -- True in the leading group; null with one contender, or too few speakers to compare.
from ranking
left join both_ways using (run, system, best)
