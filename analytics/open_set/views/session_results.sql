-- One row per model, length, rule and kind of session, at the most enrolments: the DIR of split 0.
select
    run,
    system as model, -- The model's name in this store.
    seconds,
    n_enroll,
    rule,
    value as probes_from, -- same session where probes share a session or a file with their enrolment, else other session.
    speakers,
    cases::integer as probes, -- The known probes of that kind, failed ones included.
    estimate as dir, -- The share of them that are accepted under the right name.
    low, -- The lower 95% limit: the wider of the speaker bootstrap and the exact one.
    high -- The upper 95% limit.
from run_breakdowns
where breakdown = 'session'
