-- One row per condition: a recorded way of degrading windows before they are embedded.
create table conditions (
    condition varchar not null,
    position integer not null, -- The order in which the conditions were added, from 1.
    kind varchar not null, -- noise, babble, overlap, reverb, telephone, opus or mp3.
    settings json not null, -- The level and every option, with the defaults filled in.
    seed integer not null, -- With a window's content and place, it fixes all that is drawn.
    on_enrolment boolean not null, -- True where enrolments are degraded as well as probes.
    fingerprint varchar not null, -- A hash of the kind, the settings and the sources.
    versions varchar not null -- The codec libraries that first applied it, each with its version.
);

-- One row per stretch of a recording that a condition mixes in, or convolves with.
create table condition_sources (
    condition varchar not null,
    recording varchar not null,
    path varchar not null,
    channel integer, -- The channel that is taken, from 0; null for the average of all.
    start_s double not null,
    seconds double not null, -- The stretch's length in seconds.
    source_corpus varchar, -- The corpus that it was taken from; null for a file of the user's folder.
    source_speaker varchar -- Its speaker in that corpus.
);

-- One row per window and condition. These are not in windows, so whatever starts from that table
-- sees clean audio alone.
create table degraded_windows (
    window_id bigint not null, -- Names the degraded window in embeddings and embedding_failures.
    clean_id bigint not null, -- The window_id of the window that it is made from.
    corpus varchar not null,
    condition varchar not null
);

-- One row per condition, model, length, rule and choice, at the most enrolments: split 0 with its
-- 95% intervals, and means over all splits. open_set_summary has the same for clean audio.
create table robustness_results (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    condition varchar not null,
    condition_no integer not null, -- The condition's place in the run, from 1.
    rule varchar not null,
    choice varchar not null, -- carried for the rule that clean speech chose; again for that chosen on degraded development probes.
    threshold double not null,
    margin double not null,
    dir double,
    dir_low double,
    dir_high double,
    far double,
    far_low double,
    far_high double,
    misidentification double,
    top1 double,
    known_probes integer not null,
    identified integer not null,
    unknown_probes integer not null,
    false_accepts integer not null,
    dir_mean double, -- The mean of dir over splits.
    far_mean double, -- The mean of far over splits.
    failed_windows integer not null -- The run's windows of this length that the model gave no vector for under the condition.
);
