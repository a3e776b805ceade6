select
    trial_list, $short_path(source, 1) as source, trials_sha256,
    n_targets, n_nontargets, n_speakers, same_session, resamples,
    n_targets + n_nontargets as n_trials,
    (settings ->> 'p_target')::double as p_target,
    (settings ->> 'far')::double as target_far,
    (settings ->> 'far')::double * n_nontargets < 30 as few_for_far,
    ceil(30 / (settings ->> 'far')::double)::bigint as needed_for_far,
    marks.*
from verification_runs
join trial_lists using (trial_list)
join runs using (run)
cross join (
    select bool_or(synthetic) as synthetic, bool_or(provisional) or (select provisional from runs where run = $run) as provisional
    from run_inputs
    join corpora using (corpus)
    where run = $run
) as marks
where run = $run
