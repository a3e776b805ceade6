-- One row per run: an evaluation whose inputs and results are fixed once it is made.
create table runs (
    run varchar not null,
    kind varchar not null, -- What was evaluated: open-set, verification, diarization, audit or gate.
    protocol varchar not null, -- An open-set run's protocol, a verification run's trial list, a diarization run's reference, or a gate's metric.
    settings json not null, -- Every setting, with the defaults filled in.
    notes varchar[] not null, -- What was left out or changed to suit the data, in sentences.
    data_stamp varchar not null, -- A hash of all that the run read. Runs with equal settings and stamps are the same run.
    provisional boolean not null default false, -- True where its speaker labels were unconfirmed when it was made.
    evalstore_version varchar not null, -- The version that made the run.
    created_at timestamp not null default (now() at time zone 'UTC'), -- When the run was made, in UTC.
    filled_in varchar[] not null -- The settings that were not given, and were chosen to suit the store.
);

-- One row per run and thing that it read. The columns that do not name the thing are null.
create table internal.run_inputs (
    run varchar not null,
    input_no integer not null, -- The row's number within the run, from 1.
    input varchar not null, -- What was read: a corpus's audio, labels or plan; a model, or its vectors of a corpus; a condition, trials, scores, an rttm or a uem.
    role varchar not null, -- What the run took it for: tested, baseline, training, calibration, checkpoint (one that its series passed over), reference, system or uem.
    position integer, -- Its place among the run's models, from 1, or among its sets of turns, from 0.
    corpus varchar,
    seconds double, -- The window length of a plan; 0 stands for whole segments.
    whole boolean, -- True where all of it was read. Otherwise run_audio lists the part, or for a plan filled_plans does.
    model varchar,
    label varchar, -- The model's name as reports show it: one with random weights is marked.
    condition varchar,
    trial_list varchar,
    score_set varchar,
    rttm varchar,
    uem varchar,
    source varchar, -- The file or folder that a set of turns or regions was read from; null where diarize made it.
    settings json, -- How diarize made a set of turns; null where it was ingested.
    digest varchar -- A hash of the thing as the run read it, or 'other' where it is only known to have changed.
);

-- One row per run and stretch of speech that it read, for testing or to fit a back end on.
create table internal.run_audio (
    run varchar not null,
    corpus varchar not null,
    segment varchar not null, -- The segment's name when the run was made.
    speaker varchar not null, -- Its speaker's label when the run was made.
    window_id bigint -- The window whose vectors were read; null where only the segment's labels were.
);

-- One row per run, metric and pair of models or systems that it compared on the same data.
create table internal.run_comparisons (
    run varchar not null,
    family varchar not null, -- What Holm's correction runs over, within a metric and cell: baseline, all pairs, floor, backend, or study for the study's test.
    system varchar not null, -- The model or system.
    other varchar not null, -- The one that it is compared with.
    seconds double,
    n_enroll integer,
    rule varchar,
    metric varchar not null, -- The figure that is compared, such as dir, eer or der.
    difference double, -- Its figure less the other's.
    low double, -- The lower end of the difference's 95% interval, by a paired bootstrap; null with too little data.
    high double, -- The upper end of that interval.
    p_value double, -- Two-sided, before any correction; null with too little data.
    p_holm double, -- p_value after Holm's correction within its family.
    speakers integer, -- The test speakers behind the figure.
    speaker_sd double, -- The standard deviation of the difference over speakers.
    detectable double -- The smallest true gap that the test finds 4 times in 5; null where speakers are too few for any p-value to pass.
);

-- One row per run, model or system, part of the data and metric.
create table internal.run_breakdowns (
    run varchar not null,
    breakdown varchar not null, -- What the row is: slice, attack, session, rank, length, quarter, fairness, ranking or checkpoint.
    system varchar not null, -- The model or system.
    seconds double,
    n_enroll integer,
    rule varchar,
    dimension varchar not null, -- The label that divides the data, such as language.
    value varchar not null, -- The label's value in this part.
    metric varchar not null, -- The figure, such as dir, far or eer.
    estimate double, -- The figure in this part; null where the part has nothing to measure it on.
    low double, -- The lower end of its 95% interval over speakers.
    high double, -- The upper end of that interval.
    speakers integer, -- The speakers behind the figure.
    cases bigint not null, -- The probes or trials behind the figure.
    finding varchar -- What is shown, allowing for all parts that were looked at: weakest, below the rest, above target or outside; for a checkpoint, worse or chosen.
);
