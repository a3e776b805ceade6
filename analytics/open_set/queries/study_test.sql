-- The study's test of each model against the baseline, which holds both thresholds fixed.
with by_model as (
    select
        run, model, seconds, n_enroll, rule, metric,
        list(hits order by speaker_no) as hits,
        list(probes order by speaker_no) as probes,
        sum(probes) as total
    from speaker_results
    group by run, model, seconds, n_enroll, rule, metric
    having total > 0
),

ranked as (
    select * from by_model join run_models using (run, model)
),

pairs as (
    select
        run, seconds, n_enroll, rule, metric, 'study' as family, a.model, b.model as other,
        a.hits, a.probes, b.hits as other_hits, b.probes as other_probes,
        list_sum(a.hits) / a.total - list_sum(b.hits) / b.total as difference,
        list_transform(a.hits, lambda h, i: h / a.total - b.hits[i] / b.total) as by_speaker,
        count(*) over (partition by run, seconds, n_enroll, rule, metric) as family_size
    from ranked as a
    join ranked as b using (run, seconds, n_enroll, rule, metric)
    where b.is_baseline and not a.is_baseline
),

tested as materialized (
    select
        * exclude (hits, probes, other_hits, other_probes, by_speaker),
        len(hits) as speakers,
        list_stddev_samp(by_speaker) * speakers as speaker_sd,
        bootstrap_difference(hits, probes, other_hits, other_probes, resamples, seed) as limits,
        -- A large family needs more flips, or even the smallest p-value could not pass Holm.
        sign_flip(by_speaker, greatest(resamples, 100 * family_size), seed) as p_value
    from pairs
    join open_set_settings using (run)
)

select
    run, seconds, n_enroll, rule, metric, family, model as system, other, difference,
    limits.low as low, limits.high as high, p_value, speakers, speaker_sd,
    holm(list(p_value) over whole_family)[row_number() over whole_family] as p_holm,
    detectable_gap(speaker_sd, speakers, n_probes, family_size) as detectable
from tested
window whole_family as (
    partition by run, seconds, n_enroll, rule, metric, family order by model, other
    rows between unbounded preceding and unbounded following
)
order by model, other, seconds, n_enroll, rule, metric
