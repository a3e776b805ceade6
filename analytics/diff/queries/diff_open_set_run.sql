-- An open-set run's settings, with the enrolments and the rule that its verdict is about.
select
    run, leave_one_out, rules, target_far, resamples, seed, is_given,
    case
        when is_given then 'strict'
        else list_filter(['combined', 'strict', 'same-set', 'fixed', 'grid'], lambda r: list_contains(rules, r))[1]
    end as rule,
    (select max(n_enroll) from open_set_summary where run = $run) as n_enroll
from open_set_settings
cross join (select count(*) > 0 as is_given from given_runs where run = $run)
where run = $run
