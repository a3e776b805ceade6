with scores as (
    select system, trial_no, score, eer_threshold
    from verification_results
    join run_scores using (run, system)
    where run = $run and system in ($system, $other)
    union all
    select system, trial_no, score, eer_threshold
    from verification_results
    join imported_scores using (trial_list, score_set)
    where run = $run and system in ($system, $other)
)

select
    trial_no, target, a.score, b.score as other_score,
    coalesce(a.score >= a.eer_threshold, false) = target as is_right,
    coalesce(b.score >= b.eer_threshold, false) = target as other_right
from (from scores where system = $system) as a
join (from scores where system = $other) as b using (trial_no)
join (from trial_pairs where trial_list = $trial_list) using (trial_no)
where target or (not target and a.score is not null and b.score is not null)
