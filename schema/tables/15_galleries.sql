-- One row per gallery: named people, enrolled with one model at one window length.
create table galleries (
    gallery varchar not null,
    model varchar not null,
    seconds double not null, -- The window length in seconds; 0 stands for whole clips.
    fingerprint varchar not null,
    spec varchar, -- What loads the model; null for a Python object.
    weights_sha256 varchar,
    frontend varchar not null,
    precision varchar not null,
    check_vector float[] not null
);

-- One row per enrolled window. A speaker's windows count in the order of place, then clip_no.
create table enrolments (
    gallery varchar not null,
    model varchar not null,
    speaker varchar not null, -- The name that identify answers with.
    clip varchar not null, -- The audio file as it was named. It is not needed again.
    clip_no integer not null, -- The clip's number among its speaker's, from 1.
    place integer not null, -- The window's number among its clip's, from 1.
    start_s double not null,
    samples_sha256 varchar not null, -- A hash of the window's samples, so that none counts twice.
    vector float[] not null, -- The model's output as it gave it, not normalised.
    audio_sha256 varchar -- A hash of the file, by which an erased speaker's clip is known. Null for samples from Python, and in format 1.
);
