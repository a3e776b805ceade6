-- One row per system, part of the run and figure. Open-set runs give the most enrolments, under the
-- rule to deploy.
with summary as (
    select *, case when seconds = 0 then 'whole' else format('{:g}s', seconds) end as part
    from open_set_summary
    where run = $run
    qualify rank() over (
        order by n_enroll desc, list_position(['combined', 'strict', 'same-set', 'fixed', 'grid'], rule)
    ) = 1
),

wide as (
    select
        model as system, part, dir, dir_low, dir_high, mean_dir, mean_dir_low, mean_dir_high,
        far, coalesce(far_speaker_high, far_high) as far_high, threshold, top1, eer, top_s_eer, top1_eer
    from summary
    union all by name
    select
        system, eer, eer_low, eer_high, min_dcf, min_dcf_low, min_dcf_high, frr,
        coalesce(deployed_threshold, far_threshold) as threshold,
        actual_dcf, cllr, spoof_eer, sasv_eer, a_dcf, primary_cost
    from verification_results
    where run = $run
    union all by name
    select system, der, der_low, der_high, miss, false_alarm, confusion, jer
    from diarization_results
    where run = $run
    union all by name
    select
        system,
        concat_ws(
            '_', dimension, value, condition, case when metric in ('far', 'frr', 'spoof_eer') then metric end
        ) as part,
        loss, loss_limit, (outcome not in ('fail', 'inconclusive'))::double as passed
    from gate_checks
    where run = $run
)

select system, part, metric, figure
from (unpivot wide on columns(* exclude (system, part)) into name metric value figure)
order by system, part nulls first, metric
