-- One row per named set of speaker turns: RTTM files that were ingested, or the output of diarize.
create table rttms (
    rttm varchar not null,
    source varchar, -- The file or folder that the set was read from; null where diarize made it.
    settings json, -- How diarize made the set; null where it was ingested.
    digest varchar not null -- A hash of the set's content, whatever the order of its lines.
);

-- One row per set of turns and recording that it covers, with or without speech.
create table rttm_files (
    rttm varchar not null,
    file_id varchar not null,
    path varchar, -- The audio file that diarize read.
    audio_sha256 varchar, -- The SHA-256 of that file's bytes.
    tuned_on boolean not null default false -- True where the clustering threshold was tuned on this recording.
);

-- One row per speaker turn, as it was given. Turns may overlap.
create table turns (
    rttm varchar not null,
    file_id varchar not null,
    speaker varchar not null, -- The speaker's label.
    start_s double not null,
    end_s double not null -- Where the stretch ends, in seconds from the start of the recording.
);

-- One row per named set of UEM files, which say what is scored.
create table uems (
    uem varchar not null,
    source varchar not null, -- The file or folder that the set was read from.
    digest varchar not null -- A hash of the regions, whatever the order of their lines.
);

-- One row per region to score.
create table uem_regions (
    uem varchar not null,
    file_id varchar not null,
    start_s double not null,
    end_s double not null -- Where the stretch ends, in seconds from the start of the recording.
);

-- One row per model that diarize --tune has tuned.
create table diarization_tunings (
    model varchar not null,
    fingerprint varchar not null,
    spec varchar, -- What loads the model; null for a Python object.
    threshold double not null, -- Clusters merge while the mean cosine between their windows is at least this.
    pause_s double not null, -- One speaker's pauses up to this long count as speech.
    reference varchar not null, -- The name of the reference turns.
    development_der double not null, -- The DER on the recordings that were tuned on, which flatters.
    development_audio varchar[] not null -- The SHA-256 of each recording that was tuned on.
);
