-- One row per cell, split and rule: what the rule_choice view gave when the run was made.
create table internal.run_rules (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    split integer not null,
    rule varchar not null,
    threshold double not null,
    margin double not null,
    too_few boolean not null
);

-- One row per cell, split and rule, measured on test speakers: what the open_set_rates view
-- gave when the run was made.
create table open_set_results (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    split integer not null,
    rule varchar not null,
    threshold double not null,
    margin double not null,
    known_probes integer not null, -- Probes of enrolled speakers, failed ones included.
    identified integer not null,
    misidentified integer not null, -- Known probes accepted under a wrong name.
    unknown_probes integer not null, -- Probes of unknown speakers, without failed ones.
    false_accepts integer not null,
    dir double,
    far double,
    misidentification double -- misidentified / known_probes.
);

-- One row per cell and rule: split 0 with its 95% intervals, and the spread over splits.
-- An interval is the wider of the speaker bootstrap and the exact binomial one. A protocol with no
-- rule has one row per cell, with top-1 alone.
create table open_set_summary (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    rule varchar,
    threshold double,
    margin double,
    too_few boolean,
    dir double,
    dir_low double,
    dir_high double,
    far double,
    far_low double,
    far_high double,
    far_speaker_high double, -- The exact upper limit of the share of unknown speakers with any accept.
    misidentification double,
    top1 double, -- Known probes whose best match is right, with no rule.
    top1_low double, -- The lower limit of top1.
    top1_high double, -- The upper limit of top1.
    eer double, -- The equal error rate over all probe and centroid pairs, in split 0.
    known_speakers integer, -- Enrolled test speakers.
    unknown_speakers integer, -- Unknown test speakers with a probe that did not fail.
    accepted_speakers integer, -- Unknown test speakers with at least one false accept.
    known_probes integer,
    identified integer,
    unknown_probes integer,
    false_accepts integer,
    dir_median double, -- The median of dir over splits.
    dir_p05 double, -- The 5th percentile of dir over splits. Shows sensitivity; no confidence limit.
    dir_p95 double, -- The 95th percentile of dir over splits.
    far_median double, -- The median of far over splits.
    far_p05 double, -- The 5th percentile of far over splits.
    far_p95 double, -- The 95th percentile of far over splits.
    dir_mean double, -- The mean of dir over splits.
    far_mean double -- The mean of far over splits.
);
