-- One row per ingested corpus.
create table corpora (
    corpus varchar not null,
    source varchar not null, -- The folder or manifest that it was read from.
    options varchar[] not null default [], -- The options of ingest that its labels were read with, by name.
    synthetic boolean not null default false, -- True for generated voices, whose figures say nothing of real speech.
    provisional boolean not null default false -- True while the speaker labels are unconfirmed.
);

-- One row per distinct audio file. A recording is its content, wherever it lies.
create table recordings (
    recording varchar not null,
    format varchar not null, -- The container and codec.
    sample_rate integer not null, -- Samples per second in the file, before resampling.
    channels integer not null, -- Channels in the file.
    duration_s double not null, -- The recording's length in seconds.
    size_bytes bigint not null -- The file's size.
);

-- One row per labelled stretch of speech: a manifest row, or a file in a folder.
create table segments (
    corpus varchar not null,
    name varchar not null, -- The manifest's id, else the relative path. Unique in its corpus.
    speaker varchar not null,
    session varchar,
    language varchar, -- The language, where known.
    path varchar,
    listed_path varchar, -- The path as the manifest gives it, or relative to the ingested folder, with forward slashes.
    recording varchar,
    channel integer,
    start_s double,
    end_s double, -- Where the segment ends, in seconds from the start of the recording.
    attributes map(varchar, varchar) not null default map {} -- The manifest's other columns, as text: attributes['gender'].
);

-- One row per bad manifest row or file that ingest --skip-bad left out.
create table skipped_rows (
    corpus varchar not null,
    source varchar not null, -- The manifest or audio file at fault.
    line integer, -- The line of the manifest, counted from 1.
    reason varchar not null, -- What is wrong with it.
    speaker varchar -- The row's speaker, where it could be read.
);
