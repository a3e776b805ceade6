with scores as (
    select system, trial_no, score, eer_threshold
    from verification_results
    join run_scores using (run, system)
    where run = $run and system in $systems
    union all
    select system, trial_no, score, eer_threshold
    from verification_results
    join imported_scores using (trial_list, score_set)
    where run = $run and system in $systems
)

select system, trial_no, enroll_no, test_no, group_no, target, score, eer_threshold
from trial_pairs
join scores using (trial_no)
where trial_list = $trial_list
    -- Without a score, a target is a miss and any other trial is in no rate.
    and case when $trial::bigint is null then target or score is not null else trial_no = $trial end
