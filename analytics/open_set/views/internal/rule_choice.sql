-- One row per cell, split and rule of the run: the threshold and margin that the rule picks, for the
-- gallery at hand.
with same_set as (
    -- This rule looks at the very probes that it is then measured on.
    select
        run, model, seconds, n_enroll, split,
        list_reverse_sort(list(score)) as scores,
        floor(any_value(target_far) * count(*) + 1e-9)::integer as allowed
    from probe_matches
    join open_set_settings using (run)
    where list_contains(rules, 'same-set') and part = 'test' and not enrolled and score is not null
    group by run, model, seconds, n_enroll, split
),

strangers as (
    select
        run, model, seconds, n_enroll, split, rule, target_far,
        list_reverse_sort(list(rule_value(rule, score, lead))) as scores
    from probe_matches
    join (select run, target_far, unnest(rules) as rule from open_set_settings where leave_one_out) using (run)
    where not enrolled and score is not null
    group by run, model, seconds, n_enroll, split, rule, target_far
),

every_rule as (
    select run, model, seconds, n_enroll, split, 'grid' as rule, threshold, margin, false as too_few
    from grid_rule
    union all
    select
        run, model, seconds, n_enroll, split, 'strict',
        strict_threshold(impostor_scores, target_far), 0,
        impostors_allowed(len(impostor_scores), target_far) < 0
    from development_scores
    join open_set_settings using (run)
    where impostor_scores is not null
    union all
    select
        run, model, seconds, n_enroll, split, rule,
        strict_threshold(scores, target_far), 0, impostors_allowed(len(scores), target_far) < 0
    from strangers
    union all
    select
        run, model, seconds, n_enroll, split, 'same-set',
        nextafter(scores[allowed + 1], 'inf'::double), 0, allowed = 0
    from same_set
    union all
    select run, model, seconds, n_enroll, unnest(range(splits))::integer, 'fixed', fixed_threshold, 0, false
    from open_set_settings
    join run_models using (run)
    join run_cells using (run)
)

select
    run, model, seconds, n_enroll,
    split, -- One dealing of speakers into roles.
    rule, -- The rejection rule: combined, strict, grid, fixed or same-set.
    threshold, -- The least score that is accepted; under rule combined, the least score + lead.
    margin, -- The least lead over the runner-up that is accepted.
    too_few -- True where too few impostor scores were at hand for the target rate.
from every_rule
join open_set_settings using (run)
where list_contains(rules, rule)
