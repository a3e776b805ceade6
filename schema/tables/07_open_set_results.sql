-- One row per cell, split and rule: what the rule_choice view gave when the run was made.
create table internal.run_rules (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    split integer not null,
    rule varchar not null,
    threshold double not null,
    margin double not null,
    too_few boolean not null
);

-- One row per cell, split and rule, measured on test speakers: what the open_set_rates view
-- gave when the run was made.
create table open_set_results (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    split integer not null,
    rule varchar not null,
    threshold double not null,
    margin double not null,
    known_probes integer not null, -- Probes of enrolled speakers, failed ones included.
    identified integer not null,
    misidentified integer not null, -- Known probes accepted under a wrong name.
    unknown_probes integer not null, -- Probes of unknown speakers, without failed ones.
    false_accepts integer not null,
    dir double,
    far double,
    misidentification double -- misidentified / known_probes.
);

-- One row per cell and rule, at the headline FAR and gallery size, with 95% intervals. A run with
-- splits has split 0 here, and the spread over all. A protocol with no rule has one row per cell,
-- with top-1 alone.
create table open_set_summary (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    rule varchar,
    threshold double,
    margin double,
    too_few boolean,
    dir double,
    dir_low double,
    dir_high double,
    far double,
    far_low double,
    far_high double,
    far_speaker_high double, -- With splits, the exact upper limit of the share of unknown speakers with any accept.
    misidentification double,
    top1 double, -- Known probes whose best match is right, with no rule.
    top1_low double, -- The lower limit of top1.
    top1_high double, -- The upper limit of top1.
    eer double, -- The equal error rate over all probe and centroid pairs, in split 0.
    known_speakers integer, -- Enrolled test speakers.
    unknown_speakers integer, -- Unknown test speakers with a probe that did not fail.
    accepted_speakers integer, -- Unknown test speakers with at least one false accept.
    known_probes integer,
    identified integer,
    unknown_probes integer,
    false_accepts integer,
    dir_median double, -- The median of dir over splits.
    dir_p05 double, -- The 5th percentile of dir over splits. Shows sensitivity; no confidence limit.
    dir_p95 double, -- The 95th percentile of dir over splits.
    far_median double, -- The median of far over splits.
    far_p05 double, -- The 5th percentile of far over splits.
    far_p95 double, -- The 95th percentile of far over splits.
    dir_mean double, -- The mean of dir over splits.
    far_mean double, -- The mean of far over splits.
    gallery_size integer, -- The enrolled speakers that the threshold and the rates are for.
    mean_dir double,
    mean_dir_low double,
    mean_dir_high double,
    eer_low double, -- Under leave-one-out, the lower limit of eer.
    eer_high double, -- The upper limit of eer.
    top_s_eer double, -- On given lists, the equal error rate of telling known probes from unknown ones by the rule's value, whatever the name.
    top_s_eer_low double, -- The lower limit of top_s_eer.
    top_s_eer_high double, -- The upper limit of top_s_eer.
    top1_eer double, -- As top_s_eer, but a known probe with a wrong name is a miss at every threshold.
    top1_eer_low double, -- The lower limit of top1_eer.
    top1_eer_high double -- The upper limit of top1_eer.
);

-- One row per cell, rule, gallery size and target FAR of leave-one-out or given lists, and a second where a
-- threshold can be promised. Cells with fewer than the most enrolments have the headline FAR alone.
create table operating_points (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    rule varchar not null,
    gallery_size integer not null, -- The enrolled speakers that the threshold and the rates are for.
    target_far double not null, -- The false-accept rate that the threshold aims for.
    promised boolean not null, -- True for the lowest threshold whose far_high is within the target.
    threshold double not null,
    dir double,
    dir_low double,
    dir_high double,
    far double,
    far_high double,
    misidentification double,
    extrapolated boolean not null, -- True beyond the gallery at hand. dir_low to dir_high is then a range of predictions.
    supported boolean not null, -- False where the strangers are too few to place a threshold for this target.
    too_few boolean not null,
    mean_dir double, -- DIR averaged over six FARs from the target to ten times it; null at other sizes than the headline's.
    mean_dir_low double,
    mean_dir_high double,
    more_speakers integer -- Where no threshold can be promised, the fewest further speakers that it would take.
);

-- One row for each of the speakers and pairs with the most errors of a kind, in the gallery at hand of
-- a leave-one-out run, at the most enrolments and under rule combined.
create table internal.error_sources (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    kind varchar not null, -- Of a speaker: missed, misnamed, accepted (as the stranger) or matched (as the name given). Of a pair: accepted, misnamed or look-alike.
    position integer not null, -- The row's place among the speakers, or the pairs, of its kind, from 1.
    corpus varchar not null,
    speaker varchar not null,
    other_corpus varchar, -- The corpus of a pair's second speaker.
    other_speaker varchar, -- A pair's second speaker; null in a row about one speaker.
    errors integer not null, -- The errors of that kind. For look-alikes, the strangers' probes that set the threshold.
    share double not null, -- Their share of all such.
    threshold_if_one double, -- The threshold if these look-alikes, and those before them, were one person each.
    dir_if_one double -- DIR in that case.
);
