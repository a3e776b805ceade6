-- One row per model. A model is its weights, front end and precision.
create table models (
    model varchar not null,
    fingerprint varchar not null, -- A hash of the weights, front end and precision.
    dim integer not null, -- Numbers in each vector.
    kind varchar not null default 'trained' check (kind in ('trained', 'baseline', 'untrained')), -- trained; baseline, a floor to beat with no weights; or untrained, whose figures are no model's accuracy.
    source varchar, -- Where the weights came from.
    licence varchar, -- The licence of the weights, where known.
    training_data varchar[], -- The corpora that its makers document as training data; null where unknown.
    added_at timestamp not null default (now() at time zone 'UTC'), -- When it was first embedded, in UTC.
    spec varchar, -- What embed loads when it is given the bare name; null where it cannot load the model.
    revision varchar, -- The commit of the hub repository that the model came from.
    weights_sha256 varchar,
    checkpoint_bytes bigint, -- The size of the checkpoint's files.
    n_parameters bigint, -- Weights in the network that makes the vectors.
    frontend varchar,
    precision varchar,
    check_vector float[] -- Its vector for a fixed test signal, which any other runtime or device must reproduce.
);

-- One row per window that a model gave no usable vector for.
create table embedding_failures (
    model varchar not null,
    window_id bigint not null,
    reason varchar not null -- Why there is no vector.
);

-- One row per model and embed command that stored something.
create table embed_jobs (
    job_id varchar not null, -- Names the command. Models that were embedded together share it.
    model varchar not null,
    started_at timestamp not null, -- When the job began, in UTC.
    runtime varchar not null, -- What ran the model, such as torch or onnxruntime.
    device varchar not null,
    hardware varchar not null,
    versions varchar not null, -- The libraries that made the vectors, each with its version.
    n_vectors bigint not null default 0, -- Vectors that the job stored.
    n_failures bigint not null default 0, -- Failed windows that the job stored.
    audio_s double not null default 0, -- Seconds of audio that went through the model.
    inference_s double not null default 0 -- Seconds spent in the model and its front end.
);

-- One row per model and hardware: its cost on 4 s windows, measured in a process of its own.
-- The checkpoints of a series share one measurement. A figure that could not be measured is null.
create table model_costs (
    model varchar not null,
    hardware varchar not null,
    device varchar not null,
    real_time_factor double, -- Computing time over audio time, one window at a time, without loading, decoding or scoring.
    ms_per_4s_window double, -- The real-time factor as milliseconds for a 4 s window.
    cold_start_s double, -- Seconds from starting Python to the first vector, with the weights on disk.
    latency_median_ms double, -- The median time for a single 4 s window.
    latency_p95_ms double, -- The 95th percentile of that time.
    throughput_audio_s_per_s double, -- Seconds of audio embedded per second, in batches run back to back.
    peak_host_mb double, -- The process's peak resident memory, libraries included, in millions of bytes.
    peak_gpu_mb double, -- The peak that torch reserved on the GPU, in millions of bytes.
    batch_size integer, -- Windows per batch in the throughput figure.
    n_timings integer, -- Single windows that were timed.
    busy boolean not null default false, -- True where other programs used over a quarter of the processor, so the timings are too slow.
    measured_at timestamp not null default (now() at time zone 'UTC') -- When it was measured, in UTC.
);
