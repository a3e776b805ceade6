-- One row per side of a 1:N list: a gallery and its probes. Such a list has no trial_pairs, as every
-- probe is searched against the whole gallery. A probe is known where its speaker is enrolled.
create table internal.search_sides (
    trial_list varchar not null,
    side_no integer not null, -- The side's number in trial_sides.
    role varchar not null check (role in ('enroll', 'probe')) -- enroll for a speaker of the gallery, or probe.
);

-- One row per set of imported 1:N results, probe and candidate that the system gave for it.
create table internal.imported_matches (
    trial_list varchar not null,
    score_set varchar not null,
    test_no integer not null, -- The side_no of the probe.
    enroll_no integer not null, -- The side_no of the gallery's speaker.
    score double not null check (isfinite(score)) -- Higher means more alike.
);

-- One row per open-set run on a given gallery and probe list.
create table internal.given_runs (
    run varchar not null,
    trial_list varchar not null,
    strangers_named boolean not null -- False where it is not known who speaks in the unknown probes, so that each counts as a speaker and FAR has no limit.
);
