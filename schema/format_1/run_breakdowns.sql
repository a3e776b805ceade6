select
    run, 'slice' as breakdown, model as system, seconds, n_enroll, rule, slice as dimension, value,
    metric, rate as estimate, low, high, speakers, probes::bigint as cases,
    null::varchar as finding
from store.main.slice_results
union all
select
    run, 'session', model, seconds, n_enroll, rule, 'probes_from', probes_from,
    'dir', dir, low, high, speakers, probes, null
from store.main.session_results
union all
select
    run, 'slice', system, null, null, null, slice, value,
    unnest(['eer', 'miss', 'false_match']),
    unnest([eer, miss, false_match]),
    unnest([eer_low, null, null]),
    unnest([eer_high, null, null]),
    null,
    unnest([n_targets + n_nontargets, n_targets, n_nontargets]),
    null
from store.main.verification_slices
