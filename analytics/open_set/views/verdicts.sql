-- One row per run and window length, at the most enrolments: the model and the rule to deploy, and
-- whether the run is evidence enough to do so. A run without rules grid and strict has none.
with best as (
    select run, seconds, model, rule, threshold, dir, far_speaker_high, kind
    from open_set_summary
    join models using (model)
    semi join (from leading_group where model = best) using (run, seconds, n_enroll, model)
    where rule = 'strict'
),

speakers as (
    select
        run,
        count_if(enrolled)::integer as gallery_size,
        bool_or(synthetic) as synthetic,
        bool_or(corpora.provisional or runs.provisional) as provisional
    from run_speakers
    join runs using (run)
    left join corpora using (corpus)
    where split = 0
    group by run
),

costed as (
    select run, seconds, bool_or(licence <> '' and real_time_factor > 0 and not busy) as has_cost
    from deployment_choices
    group by run, seconds
),

judged as (
    select
        run, seconds, model, rule, threshold, gallery_size,
        list_filter([
            case when run in (select run from run_changes) then 'out of date' end,
            case when kind = 'baseline' then 'only a baseline' end,
            case when dir > 0 then null else 'names nobody' end,
            case when far_speaker_high <= target_far then null else 'FAR not shown' end,
            case when same_session + no_session > 0.5 then 'same session' end,
            case when synthetic then 'synthetic voices' end,
            case when provisional then 'provisional labels' end,
            case when has_cost then null else 'no licence or cost' end
        ], lambda reason: reason is not null) as reasons
    from best
    join open_set_settings using (run)
    join speakers using (run)
    join shared_sessions using (run)
    join costed using (run, seconds)
)

select
    run,
    seconds,
    model, -- The model with the highest DIR under rule grid. leading_group has those not shown worse.
    rule,
    threshold,
    gallery_size, -- The most speakers that the threshold holds for.
    len(reasons) = 0 as ready, -- True where nothing speaks against deploying it on audio like the run's.
    reasons -- What does: out of date, only a baseline, names nobody, FAR not shown, same session, synthetic voices, provisional labels, or no licence or cost.
from judged
