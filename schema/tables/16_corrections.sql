-- One row per correction that `evalstore fix` has laid over a corpus. The table segments has the result.
create table corrections (
    corpus varchar not null,
    number integer not null, -- What fix undo knows it by. It is unique in the store, and later ones are higher.
    kind varchar not null check (kind in ('relabel', 'merge', 'exclude', 'confirm')), -- relabel, merge, exclude or confirm.
    segment varchar, -- The segment's name; null for a merge or a confirmed pair of speakers.
    speaker varchar not null, -- The segment's speaker in the source, or the first speaker of a pair.
    other_speaker varchar, -- The speaker that a relabel or merge leads to, or the second of a confirmed pair.
    note varchar, -- The user's own words.
    created_at timestamp not null default (now() at time zone 'UTC'), -- When it was made, in UTC.
    state varchar not null, -- applied; or why it changes nothing now: in source, covered, gone or other audio.
    recording varchar,
    channel integer,
    start_s double,
    end_s double -- Where the segment ends, in seconds from the start of the recording.
);

-- One row per correction that was undone, so that no merge brings it back and its number stays unused.
create table internal.undone_corrections (
    corpus varchar not null,
    number integer not null, -- The number that it had.
    created_at timestamp not null -- When it was made, which tells it in every copy of the store.
);

-- One row per segment that corrections have changed or excluded, as its source gives it.
create table internal.original_segments (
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
    attributes map(varchar, varchar) not null, -- The manifest's other columns, as text: attributes['gender'].
    corrected_speaker varchar not null, -- Its speaker after all corrections.
    excluded boolean not null -- True where segments has no row for it.
);

-- One row per run and correction that had changed a corpus when the run read it.
create table internal.run_corrections (
    run varchar not null,
    corpus varchar not null,
    number integer not null, -- The correction's number.
    kind varchar not null, -- relabel, merge or exclude.
    segment varchar, -- The segment's name when the run was made; null for a merge.
    speaker varchar not null, -- The segment's speaker in the source, or the speaker who was merged.
    other_speaker varchar, -- The speaker that a relabel or merge leads to.
    created_at timestamp not null -- When the correction was made, in UTC.
);
