-- One row per cell and split: the pair of the sweep with the highest DIR within the target
-- FAR, then the lowest FAR, threshold and margin.
with allowances as (
    select
        run, model, seconds, n_enroll, split, unknown, margins,
        floor(target_far * len(unknown) + 1e-9)::integer as allowed,
        5 * (allowed + 1) as head,
        list_reverse_sort(list_transform(unknown[:head], lambda p: p.lead))[allowed + 1] as common_lead
    from rule_grid
    join open_set_settings using (run)
),

-- No pair within the target accepts an unknown probe that allowed + 1 others equal or beat in both
-- score and lead. Past the head of the list, that is so for nearly all.
threats as (
    select
        run, model, seconds, n_enroll, split, margins, allowed,
        list_filter(unknown, lambda p, i: i <= head or p.lead > common_lead) as unknown
    from allowances
),

by_margin as (
    select *, unnest(margins) as margin from threats
),

-- Lowering either bound never costs DIR, so at the winning pair any lower one lets in another
-- unknown probe. Its threshold thus lies just above one of the first allowed + 1 unknown scores
-- that clear its margin. That leaves a few dozen pairs of the 5,000.
blockers as (
    select
        run, model, seconds, n_enroll, split, margin,
        unnest(range(allowed + 1)) as above,
        unnest(list_filter(unknown, lambda p: p.lead >= margin)[:allowed + 1]).score as blocker
    from by_margin
),

corners as (
    select run, model, seconds, n_enroll, split, list({'blocker': blocker, 'margin': margin}) as corners
    from (
        select run, model, seconds, n_enroll, split, blocker, min(margin) as margin
        from blockers
        group by run, model, seconds, n_enroll, split, above, blocker
    )
    group by run, model, seconds, n_enroll, split
),

pairs as (
    select
        run, model, seconds, n_enroll, split, correct_probes, threats.unknown as unknown,
        unnest(list_distinct(list_transform(corners, lambda c: {
            'threshold': list_filter(thresholds, lambda t: c.blocker is null or t > c.blocker)[1],
            'margin': c.margin
        })), recursive := true)
    from rule_grid
    join threats using (run, model, seconds, n_enroll, split)
    join corners using (run, model, seconds, n_enroll, split)
),

best as (
    select
        run, model, seconds, n_enroll, split,
        min({
            'missed': -coalesce(len(list_filter(correct_probes, lambda p: p.score >= threshold and p.lead >= margin)), 0),
            'false_accepts': len(list_filter(unknown, lambda p: p.score >= threshold and p.lead >= margin)),
            'threshold': threshold,
            'margin': margin
        }) as pair
    from pairs
    group by run, model, seconds, n_enroll, split
)

select
    run, model, seconds, n_enroll, split,
    pair.threshold as threshold, -- The least score that is accepted.
    pair.margin as margin -- The least lead over the runner-up that is accepted.
from best
