-- One row, which marks the file as an evalstore store.
create table store_info (
    format_version integer not null, -- The layout of this file's tables. An older evalstore refuses a newer one.
    code_sha256 varchar not null, -- A hash of the views and macros that evalstore last stored here for plain DuckDB.
    code varchar[] not null -- Their names, which tell them from the user's own.
);

-- One row per step that has brought this file up from an older format.
create table migrations (
    migration varchar not null, -- The step's name.
    applied_at timestamp not null default (now() at time zone 'UTC') -- When it was applied, in UTC.
);

-- One row per list, table or file of vectors that ingest has read, so that no output replaces it.
create table internal.source_files (
    path_sha256 varchar not null -- The SHA-256 of the file's absolute path, which itself may name a person.
);
