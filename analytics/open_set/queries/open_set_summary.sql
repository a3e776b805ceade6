with rates as (
    select
        run, model, seconds, n_enroll, rule, metric,
        count_if(probes > 0) as speakers,
        count_if(hits > 0) as speakers_hit,
        rate_interval(
            list(hits order by speaker_no), list(probes order by speaker_no),
            any_value(resamples), any_value(seed)
        ) as limits
    from speaker_results
    join open_set_settings using (run)
    group by run, model, seconds, n_enroll, rule, metric
),

closed_set as (
    select
        run, model, seconds, n_enroll,
        count(*) as known_speakers,
        sum(probes) as known_probes,
        sum(hits) / sum(probes) as top1,
        rate_interval(
            list(hits order by speaker_no), list(probes order by speaker_no),
            any_value(resamples), any_value(seed)
        ) as limits
    from speaker_top1
    join open_set_settings using (run)
    where enrolled
    group by run, model, seconds, n_enroll
),

spread as (
    select
        run, model, seconds, n_enroll, rule,
        median(dir) as dir_median, quantile_cont(dir, 0.05) as dir_p05,
        quantile_cont(dir, 0.95) as dir_p95, avg(dir order by split) as dir_mean,
        median(far) as far_median, quantile_cont(far, 0.05) as far_p05,
        quantile_cont(far, 0.95) as far_p95, avg(far order by split) as far_mean
    from open_set_results
    group by run, model, seconds, n_enroll, rule
)

select
    run, model, seconds, n_enroll, rule, r.threshold, r.margin, too_few,
    dir, d.limits.low as dir_low, d.limits.high as dir_high,
    far, f.limits.low as far_low, f.limits.high as far_high,
    clopper_pearson(f.speakers_hit, f.speakers).high as far_speaker_high,
    misidentification, top1, c.limits.low as top1_low, c.limits.high as top1_high, eer,
    known_speakers, f.speakers as unknown_speakers, f.speakers_hit as accepted_speakers,
    c.known_probes, identified, unknown_probes, false_accepts,
    dir_median, dir_p05, dir_p95, dir_mean, far_median, far_p05, far_p95, far_mean,
    (select count_if(enrolled) from run_speakers where split = 0) as gallery_size
from closed_set as c
left join pair_curves using (run, model, seconds, n_enroll)
left join (select * from open_set_results where split = 0) as r using (run, model, seconds, n_enroll)
left join run_rules using (run, model, seconds, n_enroll, split, rule)
left join spread using (run, model, seconds, n_enroll, rule)
left join (select * from rates where metric = 'dir') as d using (run, model, seconds, n_enroll, rule)
left join (select * from rates where metric = 'far') as f using (run, model, seconds, n_enroll, rule)
order by model, seconds, n_enroll, rule
