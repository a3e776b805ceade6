with groups as (
    select
        run, seconds, n_enroll, recommended as best,
        count(*) as models,
        list(model order by model <> best, dir desc, model) filter (leads) as leaders,
        min(detectable) filter (leads) as detectable,
        arg_max({'model': model, 'dir': dir, 'far': far}, (dir, model)) filter (not leads) as other
    from leading_group
    where run = $run
    group by run, seconds, n_enroll, recommended
),

summary as (
    select *, model as best from open_set_summary where run = $run
)

select
    seconds, n_enroll, best, models, leaders, detectable,
    other.model as runner_up, other.dir as runner_up_dir, other.far as runner_up_far,
    seconds > 0 and seconds < 4 as short,
    row_number() over (order by abs(seconds - 4), seconds) = 1 as headline,
    g.dir as grid_dir, g.far as grid_far, g.far_mean as grid_far_mean,
    s.threshold, s.too_few, s.dir, s.far, s.far_high, s.far_speaker_high, s.far_mean,
    s.dir_median, s.dir_p05, s.dir_p95,
    s.false_accepts, s.unknown_probes, s.accepted_speakers, s.unknown_speakers,
    ready, reasons, not list_contains(reasons, 'FAR not shown') as promise_holds
from groups
join (select run, seconds, ready, reasons from verdicts) using (run, seconds)
join (from summary where rule = 'grid') as g using (run, seconds, n_enroll, best)
join (from summary where rule = 'strict') as s using (run, seconds, n_enroll, best)
order by seconds
