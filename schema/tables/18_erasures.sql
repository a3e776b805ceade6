-- One row per salted hash by which a speaker whom `drop speaker` erased is kept out.
create table internal.erasures (
    erasure varchar not null, -- A random word that the rows of one erased person share.
    salt varchar not null, -- Random, and hashed in, so that no list of ready-made hashes helps.
    kind varchar not null, -- What was hashed: a name, the words of a name, an utterance id, audio, or a namesake's label, which is let in.
    mark varchar not null, -- The hash.
    scope varchar, -- The hash of the corpus that the row is about; null for every corpus.
    words integer, -- For the words of a name, how many they are.
    channel integer, -- For a part of a recording, its channel from 0; null for all.
    start_s double, -- Where that part begins, in seconds; null for the whole recording.
    end_s double -- Where that part ends.
);

-- A row while the file may hold bytes of deleted data. The next write then writes the file again.
create table internal.stale_bytes (
    since timestamp not null default (now() at time zone 'UTC') -- When the data was deleted, in UTC.
);
