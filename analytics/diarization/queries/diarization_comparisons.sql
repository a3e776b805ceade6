-- Systems share their totals, so a difference of rates is itself a rate of the differences.
with ranked as (
    select *
    from diarization_totals
    join (select rttm as system, position from diarization_inputs where role = 'system') using (system)
),

pairs as (
    select
        run, metric, a.system, b.system as other, a.totals, a.has_interval,
        list_transform(a.errors, lambda e, i: e - b.errors[i]) as gaps,
        -- A large family needs more flips, or even the smallest p-value could not pass Holm.
        greatest(20000, 100 * count(*) over (partition by metric)) as flips
    from ranked as a
    join ranked as b using (run, metric)
    where a.position > b.position
),

tested as materialized (
    select
        run, metric, system, other,
        list_sum(gaps) / nullif(list_sum(totals), 0) as difference,
        case when has_interval then sign_flip_interval(gaps, totals, flips) end as limits,
        sign_flip(gaps, flips) as p_value
    from pairs
)

select
    run, 'all pairs' as family, metric, system, other, difference,
    limits.low as low, limits.high as high, p_value,
    holm(list(p_value) over every_pair)[row_number() over every_pair] as p_holm
from tested
window every_pair as (
    partition by metric order by system, other
    rows between unbounded preceding and unbounded following
)
order by metric, system, other
