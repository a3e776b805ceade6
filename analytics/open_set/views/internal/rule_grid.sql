-- One row per cell and split: the thresholds and margins that rule grid tries. The quantile
-- formula is spelled out because quantile_cont differs from it in the last bits.
with axes as (
    select
        *,
        [
            {'x': list_reverse(list_transform(unknown, lambda p: p.score)), 'steps': 100},
            {'x': leads, 'steps': 50}
        ] as axes
    from development_scores
    where unknown is not null
),

quantiles as (
    select
        *,
        list_transform(axes, lambda a: list_transform(
            list_transform(range(a.steps + 1), lambda i: i * (len(a.x) - 1)),
            lambda k: a.x[k // a.steps + 1]
                + (a.x[least(k // a.steps + 2, len(a.x))] - a.x[k // a.steps + 1])
                * (k % a.steps / a.steps)
        )) as quantiles
    from axes
)

select
    run, model, seconds, n_enroll, split, known_probes, correct_probes, unknown,
    list_sort(list_distinct(list_append(quantiles[1], unknown[1].score + 1e-6))) as thresholds, -- 101 quantiles of the unknown scores and one value above them, without repeats.
    list_sort(list_distinct(list_append(quantiles[2], 0))) as margins -- 0 and 51 quantiles of the leads, without repeats.
from quantiles
