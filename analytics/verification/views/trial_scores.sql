-- One row per trial and system: imported scores, and those that each run computed.
with scores as (
    select trial_list, null::varchar as run, score_set as system, trial_no, score
    from imported_scores
    union all
    select trial_list, run, system, trial_no, score
    from run_scores
    join verification_runs using (run)
)

select
    trial_list,
    run, -- The run that computed the score; null for imported scores.
    system, -- The name of the imported scores, or of the system in that run.
    trial_no,
    enroll,
    test,
    target,
    score, -- Higher means more alike; null where a side has no vector.
    spoof,
    attributes
from scores
join trials using (trial_list, trial_no)
