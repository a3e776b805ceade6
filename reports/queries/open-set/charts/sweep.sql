-- The pairs of threshold_sweep, classed without counting the probes of each: at one margin, the
-- class changes only where the threshold passes one of a few scores.
with margins as (
    select known_probes, correct_probes, unknown, thresholds, unnest(margins) as margin
    from rule_grid
    where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and split = 0
),

steps as (
    select
        margin, thresholds,
        list_filter(unknown, lambda p: p.lead >= margin)[
            floor($target_far * len(unknown) + 1e-9)::integer + 1
        ].score as one_too_many,
        list_select(
            [p.score for p in correct_probes if p.lead >= margin].list_reverse_sort(),
            [(k * known_probes + 9) // 10 for k in range(1, 10)]
        ) as tenths
    from margins
),

-- The tenth that the DIR lies in, for the pairs within the target FAR.
pairs as (
    select
        threshold, margin,
        case when one_too_many is null or threshold > one_too_many
            then coalesce(len(list_filter(tenths, lambda s: s >= threshold)), 0) end as tenth
    from (select *, unnest(thresholds) as threshold from steps)
),

-- A cell reaches half way to its neighbours.
cells as (
    select
        tenth, threshold, margin,
        (threshold + lag(threshold, 1, threshold) over across) / 2 as x,
        coalesce(
            (threshold + lead(threshold) over across) / 2,
            threshold + (threshold - first(threshold) over across) / 20
        ) as x_end,
        (margin + lag(margin, 1, margin) over up) / 2 as y,
        (margin + lead(margin, 1, margin) over up) / 2 as y_end
    from pairs
    window across as (partition by margin order by threshold), up as (partition by threshold order by margin)
)

-- Both rates fall as the threshold rises, so a margin's cells of one class lie side by side.
select
    case when tenth is null then 'FAR over target' else format('DIR {}–{}%', 10 * tenth, 10 * tenth + 10) end as series,
    'box' as mark, -1 as colour, tenth / 9 as shade,
    min(x) as x, max(x_end) as x_end, min(y) as y, max(y_end) as y_end
from cells
group by tenth, margin
order by shade nulls first, y
