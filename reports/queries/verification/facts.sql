select
    trial_list, $short_path(source, 1) as source, trials_sha256,
    n_targets, n_nontargets, n_spoofs, n_speakers, same_session, resamples,
    n_targets + n_nontargets as n_trials,
    p_target, c_miss, c_fa, target_far,
    c_miss <> 1 or c_fa <> 1 as has_costs,
    target_far * n_nontargets < 30 as few_for_far,
    ceil(30 / target_far)::bigint as needed_for_far,
    [p_target] || (settings ->> '$.other_p_targets[*]')::double[] as priors,
    settings ->> '$.partitions[*]' as partitions,
    (settings -> 'spoof_priors')::double[] as spoof_priors,
    (settings -> 'spoof_costs')::double[] as spoof_costs,
    marks.*
from verification_runs
join trial_lists using (trial_list)
join runs using (run)
join (select run, p_target, c_miss, c_fa, target_far from verification_results where position = 1) using (run)
cross join (
    select bool_or(synthetic) as synthetic, bool_or(provisional) or (select provisional from runs where run = $run) as provisional
    from run_inputs
    join corpora using (corpus)
    where run = $run
) as marks
where run = $run
