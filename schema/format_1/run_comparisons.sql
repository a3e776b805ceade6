with every_comparison as (
    select * rename (model as system, baseline as other), 'study' as family
    from store.main.comparisons
    union all by name
    select * rename (model as system), 'all pairs' as family, 'grid' as rule, 'dir' as metric
    from store.main.pairwise_comparisons
    union all by name
    select *, 'all pairs' as family from store.main.verification_comparisons
    union all by name
    select *, 'all pairs' as family from store.main.diarization_comparisons
)

select
    run, family, system, other, seconds, n_enroll, rule, metric, difference, low, high,
    p_value, p_holm, speakers, speaker_sd, detectable
from every_comparison
