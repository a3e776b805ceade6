-- One row per cell, split and rule: the rates on test speakers, computed afresh.
-- open_set_results has them stored.
with counts as (
    select
        run, model, seconds, n_enroll, split, rule,
        any_value(threshold) as threshold,
        any_value(margin) as margin,
        count_if(enrolled)::integer as known_probes,
        count_if(identified)::integer as identified,
        count_if(enrolled and accepted)::integer as known_accepted,
        count_if(counted and not enrolled)::integer as unknown_probes,
        count_if(accepted and not enrolled)::integer as false_accepts
    from decisions
    group by run, model, seconds, n_enroll, split, rule
)

select
    run, model, seconds, n_enroll, split, rule,
    threshold, -- The least score that is accepted; under rule combined, the least score + lead.
    margin, -- The least lead over the runner-up that is accepted.
    known_probes, -- Probes of enrolled speakers, failed ones included.
    identified, -- Known probes accepted under the right name.
    known_accepted - identified as misidentified, -- Known probes accepted under a wrong name.
    unknown_probes, -- Probes of unknown speakers, without failed ones.
    false_accepts, -- Unknown probes accepted.
    identified / nullif(known_probes, 0) as dir, -- Detection and identification rate.
    false_accepts / nullif(unknown_probes, 0) as far, -- False-accept rate.
    misidentified / nullif(known_probes, 0) as misidentification -- The share of known probes accepted under a wrong name.
from counts
