-- One row per stretch of audio that a plan has ever chosen.
create table windows (
    window_id bigint not null,
    corpus varchar not null,
    speaker varchar not null,
    session varchar,
    segment varchar not null, -- The name of the segment that the window lies in.
    recording varchar,
    channel integer,
    path varchar,
    start_s double,
    seconds double -- The window's length in seconds.
);

-- One row per corpus and window length that embed has planned.
create table internal.plans (
    corpus varchar not null,
    seconds double not null,
    n_enroll integer not null, -- Enrolment windows per speaker.
    n_probes integer not null, -- Probe windows that a speaker needs to fill the plan. Some give more.
    shrunk boolean not null, -- True where the default counts were lowered to suit a small corpus.
    chosen_enroll integer, -- The enrolment count that the user asked for; null for the default.
    chosen_probes integer, -- The probe count that the user asked for; null for the default.
    basis varchar, -- A checksum of the segments that the counts were settled on; null once they have changed.
    seed integer not null -- The seed of the hash that ranks candidate windows.
);

-- One row per window of a current plan. Every speaker with room for a window is in it.
create table internal.planned_windows (
    corpus varchar not null,
    seconds double not null,
    speaker varchar not null,
    role varchar not null check (role in ('enroll', 'probe')), -- What the window is for: enroll or probe.
    position integer not null, -- The window's place among its speaker's windows of that role, from 1.
    window_id bigint not null
);
