-- One row per gate and thing that had to pass: all the data, its spoofs, a figure of a group, or a condition.
create table internal.gate_checks (
    run varchar not null,
    position integer not null, -- The check's place in the gate, from 1. The first is of all the data.
    system varchar not null, -- The candidate.
    other varchar not null, -- The model or system that it must be no worse than.
    metric varchar not null, -- The gate's own: mean_dir, dir, eer, min_dcf or der. Or spoof_eer, or a group's far or frr.
    seconds double, -- The length of the probes, in a gate on DIR.
    breakdown varchar not null, -- What was checked: all, slice or condition.
    dimension varchar, -- The label that makes the group, such as language.
    value varchar, -- The label's value in the group.
    condition varchar,
    estimate double, -- The candidate's figure.
    other_estimate double, -- The other's figure.
    margin double not null, -- How much worse the candidate may be.
    loss double, -- How much worse it is. Below 0 it is better.
    loss_limit double, -- The one-sided 95% upper limit of the loss; null with too little data.
    loss_low double, -- The lower end of the loss's two-sided 95% interval.
    loss_high double, -- The upper end of that interval.
    units integer not null, -- The speakers behind the check, or for DER the recordings.
    outcome varchar not null, -- pass where loss_limit is within the margin, fail where loss_low is beyond it, else inconclusive; but 'no rise shown', which holds no gate back, for a far whose loss_low is not above 0.
    units_needed integer, -- If inconclusive, about how many would settle it, were the loss as measured; null for over a million.
    units_if_equal integer -- If inconclusive, about how many would pass it, were the two equal.
);
