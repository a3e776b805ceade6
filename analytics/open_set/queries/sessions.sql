select
    run, 'session' as breakdown, model as system, seconds, n_enroll, rule,
    'probes_from' as dimension, probes_from as value, 'dir' as metric,
    count(*) as speakers,
    sum(s.probes) as cases,
    sum(hits) / sum(s.probes) as estimate,
    unnest(rate_interval(
        list(hits order by speaker_no), list(s.probes order by speaker_no),
        any_value(resamples), any_value(seed)
    ))
from speaker_sessions as s
join open_set_settings using (run)
where probes_from is not null and n_enroll = (select max(n_enroll) from run_cells)
group by run, model, seconds, n_enroll, rule, probes_from
order by model, seconds, rule, probes_from
