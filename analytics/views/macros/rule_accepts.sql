-- Whether a rule names somebody. A run without a rule has no threshold, and names the closest.
create macro rule_accepts(rule, score, lead, threshold, margin) as
    coalesce(
        rule_value(rule, score, lead) >= coalesce(threshold, '-inf'::double)
        and lead >= coalesce(margin, 0),
        false
    )
