-- One row per slice of the test probes of split 0, model, length, rule and metric, at the most
-- enrolments. The rule is the pooled one; no slice has its own.
select
    run,
    system as model, -- The model's name in this store.
    seconds,
    n_enroll,
    rule,
    dimension as slice,
    value, -- The label's value; with splits, empty where a probe has none.
    metric, -- dir or far.
    speakers,
    cases::integer as probes, -- The probes that the rate is a share of.
    estimate as rate, -- The slice's DIR or FAR.
    low, -- The lower 95% limit, over speakers.
    high, -- The upper 95% limit.
    finding -- Under leave-one-out, what is shown, allowing for all slices: of DIR, weakest or below the rest; of FAR, above target.
from run_breakdowns
semi join open_set_settings using (run)
where breakdown = 'slice'
