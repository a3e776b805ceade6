-- One row per verification run.
create table internal.verification_runs (
    run varchar not null,
    trial_list varchar not null,
    n_targets bigint not null, -- Trials of one speaker.
    n_nontargets bigint not null, -- Trials of two speakers.
    n_speakers integer, -- Speakers in the trials; null where they are unknown.
    same_session double, -- The share of target trials whose sides share a session or a file; null where unknown.
    resamples integer not null, -- Bootstrap resamples of speakers.
    n_spoofs bigint not null -- Trials whose test is a spoof. They are neither targets nor non-targets.
);

-- One row per verification run and system. Rates are fractions; accept when score >= threshold.
create table verification_results (
    run varchar not null,
    trial_list varchar not null,
    system varchar not null, -- What gave the scores: imported scores, a model with a back end, or a fusion.
    position integer not null, -- The system's place in the run, from 1.
    model varchar,
    score_set varchar,
    recipe varchar not null, -- How the scores were made.
    calibration double[], -- For calibrated and fused systems, a weight per input system and then the offset.
    n_failed bigint not null, -- Trials with a side that has no vector. Such a target is a miss, and such a non-target or spoof is left out.
    eer double not null, -- The equal error rate, by linear interpolation on the ROC.
    eer_low double, -- The lower end of its 95% interval over speakers.
    eer_high double, -- The upper end of that interval.
    eer_threshold double not null, -- The lowest score at which misses are as frequent as false matches, or more.
    hull_eer double not null, -- The equal error rate of the ROC's convex hull.
    p_target double not null, -- The prior of a target in the detection cost; the first, where the run has several.
    min_dcf double not null, -- The lowest normalised detection cost of any threshold.
    min_dcf_low double, -- The lower end of its 95% interval over speakers.
    min_dcf_high double, -- The upper end of that interval.
    min_dcf_threshold double not null, -- The threshold that gives min_dcf.
    actual_dcf double, -- The normalised cost at the Bayes threshold, reading scores as natural log-likelihood ratios; null for cosines and normalised cosines.
    cllr double, -- The log-likelihood-ratio cost in bits, on the same reading.
    min_cllr double not null, -- Cllr after the best monotonic calibration.
    target_far double not null, -- The share of non-targets that may be accepted, for frr.
    frr double not null, -- Targets rejected at far_threshold.
    frr_low double, -- The lower end of its 95% interval over speakers.
    frr_high double, -- The upper end of that interval.
    far_threshold double not null, -- The lowest threshold that keeps to target_far on these trials.
    frr_by_far double[] not null, -- FRR at a FAR of 10%, 1%, 0.1% and 0.01%; null where that allows no false match.
    false_match_rates double[] not null, -- Points of the DET curve: the share of non-targets accepted.
    miss_rates double[] not null, -- Points of the DET curve: the share of targets rejected.
    c_miss double not null, -- The cost of a miss that goes with p_target.
    c_fa double not null, -- The cost of a false accept that goes with p_target.
    spoof_eer double, -- The equal error rate of targets against spoofs; null without spoofs.
    spoof_eer_low double, -- The lower end of its 95% interval over speakers.
    spoof_eer_high double, -- The upper end of that interval.
    sasv_eer double, -- The equal error rate of targets against non-targets and spoofs together.
    sasv_eer_low double, -- The lower end of its 95% interval over speakers.
    sasv_eer_high double, -- The upper end of that interval.
    a_dcf double, -- The lowest normalised cost of any threshold over the three classes, with the run's spoof_priors and spoof_costs.
    a_dcf_low double, -- The lower end of its 95% interval over speakers.
    a_dcf_high double, -- The upper end of that interval.
    a_dcf_threshold double, -- The threshold that gives a_dcf.
    spoof_far double, -- Spoofs accepted at far_threshold.
    spoof_far_low double, -- The lower end of its 95% interval over speakers.
    spoof_far_high double, -- The upper end of that interval.
    primary_cost double, -- NIST's primary cost: actual_dcf with every partition weighing the same, averaged over the run's priors. Null where actual_dcf is, and with one prior and no partitions.
    min_primary_cost double, -- The same at each prior's best threshold.
    equalised_eer double, -- The equal error rate with every partition weighing the same.
    deployed_threshold double -- Where each trial is calibrated by a fit without its speakers, far_threshold for the one calibration that is deployed. Null where far_threshold itself is deployed.
);

-- One row per verification run, system, and prior or FAR. The columns of the other of the two are null.
create table internal.verification_points (
    run varchar not null,
    system varchar not null, -- The system's name in verification_results.
    position integer not null, -- The row's place among the system's, from 1: the priors as they were given, and then the FARs.
    p_target double, -- The prior of a target.
    c_miss double, -- The cost of a miss.
    c_fa double, -- The cost of a false accept.
    min_dcf double, -- The lowest normalised detection cost of any threshold.
    min_dcf_low double, -- The lower end of its 95% interval over speakers.
    min_dcf_high double, -- The upper end of that interval.
    min_dcf_threshold double, -- The threshold that gives min_dcf.
    actual_dcf double, -- The normalised cost at the Bayes threshold; null for cosines and normalised cosines.
    target_far double, -- The share of non-targets that may be accepted.
    frr double, -- Targets rejected at far_threshold.
    frr_low double, -- The lower end of its 95% interval over speakers.
    frr_high double, -- The upper end of that interval.
    far_threshold double, -- The lowest threshold that keeps to target_far on these trials.
    deployed_threshold double -- Where each trial is calibrated by a fit without its speakers, far_threshold for the one calibration that is deployed. Null where far_threshold itself is deployed.
);

-- One row per verification run, trial and system that the run scored itself.
create table internal.run_scores (
    run varchar not null,
    system varchar not null, -- What gave the scores: a model with a back end, or a calibration or fusion.
    trial_no integer not null,
    score double -- Higher means more alike; null where a side has no vector.
);
