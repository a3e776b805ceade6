-- One row per trial that counts in a system's figures. A target with no score is a miss,
-- and spoofs take no part. Trials without ids are known only by their place in the very same list.
with scores as (
    select trial_no, score from run_scores where run = $run and system = $system
    union all
    select trial_no, score
    from imported_scores
    semi join (from verification_results where run = $run and system = $system) using (trial_list, score_set)
)

select
    {
        'enroll': enroll, 'test': test,
        'list': case when enroll = '?' then trials_sha256 else '' end,
        'repeat': row_number() over (partition by enroll, test order by trial_no)
    } as id,
    case when target then 'target' else 'non-target' end as role,
    coalesce(score >= $threshold, false) = target as is_right,
    case when score is null then 'failed' when score >= $threshold then 'accepted' else 'rejected' end as outcome,
    trial_no, enroll, test, enroll_speaker, test_speaker, target, score
from trials
join trial_lists using (trial_list)
join scores using (trial_no)
where trial_list = (select trial_list from verification_runs where run = $run)
    and not spoof and (target or score is not null)
