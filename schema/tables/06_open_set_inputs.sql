-- One row per open-set run, with the settings that the views read.
create table internal.open_set_settings (
    run varchar not null,
    standing varchar not null, -- How much the protocol's figures prove: primary, supporting, directional or anecdotal.
    held_out boolean not null, -- True where rules are chosen on development speakers and tested on others.
    rules varchar[] not null, -- The rules that the run evaluates.
    target_far double not null, -- The false-accept rate that rules aim for.
    fixed_threshold double not null, -- The cosine that rule `fixed` accepts at.
    raw_centroids boolean not null, -- True where centroids average vectors before any normalising.
    n_probes integer not null, -- The most probe windows that a speaker gives.
    shrunk boolean not null, -- True where the default counts were lowered to suit a small corpus.
    listed_speakers integer not null, -- Speakers in the run's corpora, within its filter.
    usable_speakers integer not null, -- Those of them with audio enough for the run.
    splits integer not null, -- How many times the speakers are dealt into roles.
    resamples integer not null, -- Bootstrap resamples behind each interval.
    seed integer not null, -- The seed of the splits and the resampling.
    leave_one_out boolean not null, -- True where every speaker is a stranger to the others, with no splits.
    enroll_seconds double, -- The enrolment windows' length where it is not the probes'; 0 stands for whole segments.
    paired_backends varchar[] not null -- The back ends that are scored beside the cosine, as MODEL+BACKEND.
);

-- One row per cell of a run: a window length with an enrolment count.
create table internal.run_cells (
    run varchar not null,
    seconds double not null,
    n_enroll integer not null
);

-- One row per window of a run, with its labels as they were when the run was made.
create table run_windows (
    run varchar not null,
    seconds double not null, -- The length of the probes that the window is used with; 0 stands for whole segments.
    window_id bigint not null,
    corpus varchar not null,
    speaker varchar not null,
    speaker_no integer not null,
    role varchar not null, -- What the window is for: enroll or probe.
    position integer not null, -- The window's place among its speaker's windows of that role, from 1.
    session varchar,
    recording varchar,
    labels map(varchar, varchar) not null -- What results are sliced by: labels['language'].
);

-- One row per run, split and speaker.
create table run_speakers (
    run varchar not null,
    split integer not null,
    corpus varchar not null,
    speaker varchar not null,
    speaker_no integer not null,
    language varchar, -- The language of most of the speaker's segments.
    part varchar not null, -- dev speakers choose the rule, and test speakers measure it. Under leave-one-out all are test.
    enrolled boolean not null -- True for a speaker in the gallery, at one length or more.
);

-- One row per probe and cell, with enough of its best cosines to give its top two in every
-- split, or with and without its own speaker. A probe that the model failed on has empty lists.
create table internal.probe_scores (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    window_id bigint not null,
    speaker_no integer not null,
    candidates integer[] not null, -- The speaker_no of the closest centroids, closest first.
    scores double[] not null -- The cosine with each of the candidates.
);

-- One row per cell and point on the error trade-off over all pairs of a test probe and a
-- gallery centroid, in split 0.
create table internal.pair_curves (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    eer double, -- The equal error rate over all probe and centroid pairs, in split 0.
    false_match_rates double[] not null, -- For each point, the share of different-speaker pairs accepted.
    miss_rates double[] not null -- For each point, the share of same-speaker pairs rejected.
);

-- One row per test probe of split 0, at the most enrolments. A known probe's rivals score at least
-- as high as its own centroid; an unknown probe's rivals pass the threshold.
create table internal.rival_counts (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    rule varchar not null,
    sample varchar not null, -- full for the whole gallery, or quarter for every fourth speaker of it.
    gallery_size integer not null, -- Speakers in the gallery.
    speaker_no integer not null,
    enrolled boolean not null, -- True for a known probe, false for an unknown one.
    others integer not null, -- The centroids of other speakers that the probe was scored against.
    rivals integer -- How many of those are rivals; null for a known probe that misses at any size.
);
