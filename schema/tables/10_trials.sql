-- One row per imported or generated trial list.
create table internal.trial_lists (
    trial_list varchar not null,
    source varchar not null, -- The file that it was read from, or how it was generated.
    drawn_from varchar, -- For a generated list, the corpus whose segments it names.
    trials_sha256 varchar not null, -- A hash of the trials and their labels, whatever their file format and, if they have ids, their order.
    labels_sha256 varchar not null -- A hash of the sides, with their utterances, speakers and attributes, and of the trials' other columns.
);

-- One row per list and thing that it compares: an utterance, or an enrolment of several.
create table internal.trial_sides (
    trial_list varchar not null,
    side_no integer not null, -- The side's number in its list, from 0.
    side varchar not null, -- The id as the list gives it.
    utterances varchar[] not null, -- The utterances behind it: itself, or those that it is enrolled on.
    speaker varchar, -- The speaker, where the list shows it.
    attributes map(varchar, varchar) not null -- Columns of a speaker table that was joined on.
);

-- One row per trial, by number. The trials view has the names.
create table internal.trial_pairs (
    trial_list varchar not null,
    trial_no integer not null,
    enroll_no integer not null, -- The side_no of the enrolment side.
    test_no integer not null, -- The side_no of the test side.
    target boolean, -- True where both sides are one speaker, false for two, and null for a spoof trial, which is neither.
    group_no integer -- The row of trial_groups with its other columns; null in a list that has none.
);

-- One row per list and combination of values in its other columns, such as gender and attack.
create table internal.trial_groups (
    trial_list varchar not null,
    group_no integer not null, -- The combination's number in its list, from 0.
    attributes map(varchar, varchar) not null -- The columns by name, less empty cells.
);

-- One row per trial list and imported file of scores.
create table internal.score_sets (
    trial_list varchar not null,
    score_set varchar not null,
    source varchar not null, -- The file that they were read from.
    scores_sha256 varchar not null -- A hash of the scores in the list's order.
);

-- One row per set of imported scores and trial.
create table internal.imported_scores (
    trial_list varchar not null,
    score_set varchar not null,
    trial_no integer not null,
    score double not null check (isfinite(score)) -- Higher means more alike.
);
