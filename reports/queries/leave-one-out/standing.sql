-- One row per length: who leads, and what became of a baseline that the user gave.
with groups as (
    select
        run, seconds, best, recommended as model,
        count(*) as models,
        count(*) filter (kind <> 'baseline') as trained,
        list(g.model order by g.model <> best, mean_dir desc, g.model) filter (leads) as leaders,
        max(detectable) filter (leads) as detectable,
        first(g.model order by mean_dir desc, g.model) filter (not leads) as runner_up,
        any_value(g.model) filter (is_baseline and not list_contains(filled_in, 'baseline')) as given
    from leading_group as g
    join (select run, model, is_baseline from run_models) using (run, model)
    join (select model, kind from models) using (model)
    join (select run, filled_in from runs) using (run)
    where run = $run
    group by run, seconds, best, recommended
),

pairs as (
    select seconds, model as one, other, difference, low, high, p_holm, speakers
    from pairwise_comparisons where run = $run
    union all
    select seconds, other, model, -difference, -high, -low, p_holm, speakers
    from pairwise_comparisons where run = $run
),

shown as (
    select
        seconds, min(speakers) as speakers,
        bool_or(p_holm <= 0.05 and a.kind <> 'baseline' and b.kind <> 'baseline') as choice_matters,
        list(one order by difference desc) filter (other = given and difference > 0 and p_holm <= 0.05) as beaten_by
    from pairs
    join groups using (seconds)
    join models as a on a.model = one
    join models as b on b.model = other
    group by seconds
)

select
    g.*, shown.speakers, choice_matters, beaten_by,
    difference as gap, low as gap_low, high as gap_high
from groups as g
left join shown using (seconds)
left join pairs as p on (p.seconds, one, other) = (g.seconds, best, runner_up)
order by g.seconds
