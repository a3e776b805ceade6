-- One row per run of a copy that has results alone, with no row about a speaker, clip or trial.
create table internal.summarised_runs (
    run varchar not null,
    same_file double, -- What the view shared_sessions gave for the run, as are the next two.
    same_session double, -- The share of probes from a file or session that gave an enrolment.
    no_session double, -- The share from another file, of an unknown session.
    hidden_groups integer not null -- The groups whose figures were left out, as they would single people out.
);

-- One row per such run and query of its report that sums up rows which the copy lacks.
create table internal.run_answers (
    run varchar not null,
    query varchar not null, -- The query's name, such as open-set/health.
    structure varchar not null, -- The names and types of its columns, as from_json takes them.
    answer json not null -- The rows that it gave.
);
