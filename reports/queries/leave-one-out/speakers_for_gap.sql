with best_two as (
    select run, seconds, list(model order by mean_dir desc, model)[:2] as models
    from leading_group
    where run = $run
    group by run, seconds
),

pairs as (
    select *, count(*) over (partition by seconds) as pairs from pairwise_comparisons where run = $run
),

-- The run's own detectable gap allows for lopsided resamples, so its spread is the one to scale.
spreads as (
    select
        seconds, models, speakers, n_probes, pairs,
        speaker_sd * greatest(detectable / detectable_gap(speaker_sd, speakers, n_probes, pairs), 1) as spread
    from best_two
    join pairs using (run, seconds)
    join open_set_settings using (run)
    where list_has_all(models, [model, other]) and detectable is not null
)

select seconds, models, gap, speakers, speakers_for_gap(gap, spread, n_probes, pairs) as all_speakers
from spreads
cross join (select distinct unnest([0.05, 0.02, 0.01, $gap]::double[]) as gap)
order by seconds, gap desc
