-- One row per run, model, length and back end that the run fitted. identify, verify and rule read it.
create table internal.run_backends (
    run varchar not null,
    model varchar not null,
    seconds double not null, -- The length of the probes that it was fitted for; 0 stands for whole segments.
    backend varchar not null, -- plda, s-norm or as-norm.
    parameters json not null -- What was fitted, but for the cohort: PLDA's matrices, or top_n.
);

-- One row per speaker in the cohort of a row of run_backends. These are people's voices.
create table internal.run_cohorts (
    run varchar not null,
    model varchar not null,
    seconds double not null, -- The length of the probes that it was fitted for; 0 stands for whole segments.
    backend varchar not null, -- s-norm or as-norm.
    vector double[] not null -- The mean of the speaker's unit vectors, scaled to unit length.
);
