-- A probe survives a gallery of g speakers if none of them is a rival. Its chance of that is
-- hypergeometric, so the mean over all such galleries needs no sampling. Beyond the gallery at hand
-- the hazard, -ln(survival), follows the power of g that it shows between half and all of it.
with samples as (
    select
        run, model, seconds, n_enroll, rule, sample, gallery_size as scored,
        max(gallery_size) over (partition by run, model, seconds) as whole
    from (select distinct run, model, seconds, n_enroll, rule, sample, gallery_size from rival_counts)
    where scored >= 2
),

sizes as (
    select distinct samples.*, size
    from samples, unnest(list_concat([1, scored // 2, scored, whole], list_transform(
        range(21), lambda i: [1, 2, 5][i % 3 + 1] * (10 ** (i // 3))::bigint
    ))) as _ (size)
    where case
        when sample = 'full' then size <= 100 * scored
        else size in (1, scored // 2, scored, whole)
    end
),

by_speaker as (
    select
        run, model, seconds, sample, size, speaker_no, enrolled,
        count(*) as probes,
        sum(case
            when rivals is null or others - rivals < size - enrolled::integer then 0
            when rivals = 0 then 1
            else exp(
                lgamma(others - rivals + 1) - lgamma(others - rivals - size + enrolled::integer + 1)
                - lgamma(others + 1) + lgamma(others - size + enrolled::integer + 1)
            )
        end::decimal(18, 12))::double as survivors
    from rival_counts
    join sizes using (run, model, seconds, sample)
    where size <= scored
    group by run, model, seconds, sample, size, speaker_no, enrolled
),

measured as materialized (
    select
        run, model, seconds, sample, size,
        fsum(survivors) filter (enrolled) / sum(probes) filter (enrolled) as dir,
        1 - fsum(survivors) filter (not enrolled) / sum(probes) filter (not enrolled) as far,
        rate_interval(
            list(probes - survivors order by speaker_no) filter (not enrolled),
            list(probes order by speaker_no) filter (not enrolled),
            any_value(resamples), any_value(seed)
        ) as limits
    from by_speaker
    join open_set_settings using (run)
    group by run, model, seconds, sample, size
),

hazards as (
    select
        *,
        first(dir) over (partition by run, model, seconds, sample order by size) as dir_alone,
        -ln(greatest(1 - far, 1e-12)) as far_hazard,
        -ln(greatest(dir / nullif(dir_alone, 0), 1e-12)) as dir_hazard
    from measured
),

laws as (
    select
        run, model, seconds, sample, top.dir_alone, top.far_hazard, top.dir_hazard, top.limits,
        least(1, ln(greatest(1, top.far_hazard / greatest(half.far_hazard, 1e-12))) / ln(scored / half.size)) as far_power,
        least(1, ln(greatest(1, top.dir_hazard / greatest(half.dir_hazard, 1e-12))) / ln(scored / half.size)) as dir_power
    from samples
    join hazards as top using (run, model, seconds, sample)
    join hazards as half using (run, model, seconds, sample)
    where top.size = scored and half.size = scored // 2
)

select
    run, model, seconds, n_enroll, rule, sample, size as gallery_size, size > scored as extrapolated,
    -- Where no rival ever won, or no stranger got in, there is nothing to extrapolate.
    coalesce(m.dir, dir_alone * exp(-nullif(dir_hazard, 0) * (size / scored) ** dir_power)) as dir,
    coalesce(m.far, 1 - exp(-nullif(far_hazard, 0) * (size / scored) ** far_power)) as far,
    -- FAR cannot fall as the gallery grows, nor rise faster than with independent rivals.
    coalesce(m.limits.low, laws.limits.low) as far_low,
    coalesce(m.limits.high, 1 - (1 - laws.limits.high) ** (size / scored)) as far_high
from sizes
join laws using (run, model, seconds, sample)
left join measured as m using (run, model, seconds, sample, size)
order by model, seconds, sample, size
