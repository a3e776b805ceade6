with scores as (
    select trial_no, score from run_scores where run = $run and system = $system
    union all
    select trial_no, score from imported_scores where trial_list = $trial_list and score_set = $score_set
)

select trial_no, enroll_no, test_no, group_no, target, score
from trial_pairs
join scores using (trial_no)
where trial_list = $trial_list and (target or score is not null)
