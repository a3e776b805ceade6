-- One row per cell, split, and threshold and margin of the grid, with the rates on development
-- speakers. There are some 5,000 per cell and split, so filter on those.
with by_margin as (
    select *, unnest(margins) as margin from rule_grid
),

pairs as (
    select *, unnest(thresholds) as threshold from by_margin
)

select
    run, model, seconds, n_enroll, split,
    threshold, -- The least score that is accepted.
    margin, -- The least lead over the runner-up that is accepted.
    known_probes,
    coalesce(len(list_filter(correct_probes, lambda p: p.score >= threshold and p.lead >= margin)), 0) as identified, -- Known probes accepted under the right name.
    len(unknown) as unknown_probes, -- Probes of unknown development speakers.
    len(list_filter(unknown, lambda p: p.score >= threshold and p.lead >= margin)) as false_accepts, -- Those that are accepted.
    identified / known_probes as dir, -- Detection and identification rate, on development speakers.
    false_accepts / unknown_probes as far -- False-accept rate, on development speakers.
from pairs
