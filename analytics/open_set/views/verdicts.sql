-- One row per run and window length, at the most enrolments: the model and the rule to deploy, and
-- whether the run is evidence enough to do so. Runs of leave-one-out, holdout and study have one.
with best as (
    select run, seconds, n_enroll, model, rule, threshold, gallery_size, dir, far_speaker_high, kind, licence,
        coalesce(frontend = '"imported"', false) as imported
    from open_set_summary
    join open_set_settings using (run)
    join models using (model)
    semi join (from leading_group where model = recommended) using (run, seconds, n_enroll, model)
    where rule = case when leave_one_out then 'combined' else 'strict' end
),

promises as (
    select run, seconds, n_enroll, model, rule, gallery_size, target_far, threshold as promised_threshold
    from operating_points
    where promised
),

floors as (
    select run, seconds, system as model, bool_and(difference > 0 and p_holm <= 0.05) as beats_floors
    from run_comparisons
    where family = 'floor'
    group by run, seconds, system
),

speakers as (
    select
        run,
        bool_or(synthetic) as synthetic,
        bool_or(corpora.provisional or runs.provisional) as provisional
    from run_speakers
    join runs using (run)
    left join corpora using (corpus)
    where split = 0
    group by run
),

judged as (
    select
        run, seconds, model, rule, threshold, gallery_size, promised_threshold,
        list_filter([
            case when run in (select run from run_changes) then 'out of date' end,
            case when kind = 'baseline' then 'only a baseline' end,
            case when not beats_floors then 'no better than a floor' end,
            case when dir > 0 then null else 'names nobody' end,
            case when promised_threshold is not null or far_speaker_high <= target_far then null else 'FAR not shown' end,
            case when same_session + no_session > 0.5 then 'same session' end,
            case when synthetic then 'synthetic voices' end,
            case when provisional then 'provisional labels' end,
            case when imported then 'imported vectors' end,
            case when imported or licence <> '' then null else 'no licence' end,
            case when imported or model in (select model from model_costs where real_time_factor > 0 and not busy) then null else 'no cost' end
        ], lambda reason: reason is not null) as reasons
    from best
    join open_set_settings using (run)
    join speakers using (run)
    join shared_sessions using (run)
    left join promises using (run, seconds, n_enroll, model, rule, gallery_size, target_far)
    left join floors using (run, seconds, model)
)

select
    run,
    seconds,
    model, -- The recommended model. leading_group has those not shown worse than the best.
    rule,
    threshold,
    gallery_size,
    len(reasons) = 0 as ready, -- True where nothing speaks against deploying it on audio like the run's.
    reasons, -- What does: out of date, only a baseline, no better than a floor, names nobody, FAR not shown, same session, synthetic voices, provisional labels, imported vectors, no licence, or no cost.
    promised_threshold, -- The lowest threshold whose upper limit of FAR is within the target; null where the data has none.
    -- A change to the store must not lower the threshold of a run that is deployed.
    promised_threshold is not null and list_has_all(['out of date'], reasons) as promised -- True where promised_threshold is the one to configure, and so the default of identify: the run is ready, or only out of date.
from judged
