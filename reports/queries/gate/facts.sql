with outcomes as (
    select
        case
            when bool_or(outcome = 'fail') then 'fail'
            when bool_or(outcome = 'inconclusive') then 'inconclusive'
            else 'pass'
        end as outcome,
        -- The first check that has the gate's outcome.
        first(position order by outcome = 'fail' desc, outcome = 'inconclusive' desc, position) as deciding
    from gate_checks
    where run = $run
),

marks as (
    select bool_or(synthetic) as synthetic, bool_or(corpora.provisional) as provisional
    from run_inputs
    join corpora using (corpus)
    where run = $run
)

select
    outcomes.outcome, deciding, metric, margin, seconds, synthetic, marks.provisional or runs.provisional as provisional,
    coalesce((select any_value(label) from run_models where run = $run and model = system), system) as candidate,
    coalesce((select any_value(label) from run_models where run = $run and model = other), other) as against,
    (select list(distinct corpus order by corpus) from run_inputs where run = $run and role = 'tested' and corpus is not null) as corpora,
    (settings ->> '$.measured.enroll[0]')::integer as n_enroll,
    (settings ->> '$.measured.far')::double as target_far,
    (settings ->> '$.measured.gallery_size')::integer as gallery_size,
    coalesce(settings ->> '$.measured.backend', settings ->> '$.measured.backends[0]') as backend,
    settings ->> '$.measured.where' as filter,
    settings ->> '$.measured.trials' as trial_list,
    (settings ->> '$.measured.p_target')::double as p_target,
    settings ->> '$.measured.reference' as reference,
    (settings ->> '$.measured.collar_s')::double as collar_s,
    case when (settings ->> '$.measured.skip_overlap')::boolean then 'left out' else 'scored' end as overlap
from gate_checks
join runs using (run), outcomes, marks
where run = $run and position = 1
