-- A run's systems with their headline figures, from the lowest EER up.
select
    run, trial_list, system, eer, min_dcf, frr, p_target, c_miss, c_fa, target_far,
    coalesce(r.model, score_set, system) as source,
    system || case when m.kind = 'untrained' then ' (random weights)' else '' end as label,
    case $threshold
        when 'eer_threshold' then eer_threshold
        when 'far_threshold' then far_threshold
        else min_dcf_threshold
    end as threshold,
    (settings ->> 'resamples')::integer as resamples,
    (settings ->> 'seed')::bigint as seed
from verification_results as r
join runs using (run)
left join models as m on m.model = r.model
where run = $run
order by m.kind is not distinct from 'untrained', eer, position
