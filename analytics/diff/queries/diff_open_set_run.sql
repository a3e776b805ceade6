-- An open-set run's settings, with the enrolments and the rule that its verdict is about.
select
    run, leave_one_out, rules, target_far, resamples, seed,
    list_filter(['combined', 'strict', 'same-set', 'fixed', 'grid'], lambda r: list_contains(rules, r))[1] as rule,
    (select max(n_enroll) from run_cells where run = $run) as n_enroll
from open_set_settings
where run = $run
