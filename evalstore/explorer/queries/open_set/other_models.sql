-- What each model makes of the probe, under the run's own rule.
select
    model, match, score, correct,
    rule_accepts($rule, score, lead, threshold, margin) as accepted
from top_matches
left join (from run_rules where rule = $rule) using (run, model, seconds, n_enroll, split)
where run = $run and seconds = $seconds and n_enroll = $n_enroll and split = $split
    and window_id = $window and enrolled = $enrolled
    -- Imported results may have no lead, and so lack the rule.
    and (threshold is not null or $rule::varchar is null)
order by model
