-- What each system makes of the trial, at its own EER threshold.
with scores as (
    select system, trial_no, score, eer_threshold
    from verification_results
    join run_scores using (run, system)
    where run = $run and trial_no = $trial
    union all
    select system, trial_no, score, eer_threshold
    from verification_results
    join imported_scores using (trial_list, score_set)
    where run = $run and trial_no = $trial
)

select system, score, eer_threshold, coalesce(score >= eer_threshold, false) as accepted
from scores
order by system
