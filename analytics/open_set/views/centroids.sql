-- One row per run, model, cell and speaker: the mean of the speaker's first n_enroll unit
-- vectors, scaled to unit length. Enrolments that the model failed on are left out.
with scaled as (
    select
        run, model, seconds, corpus, speaker, speaker_no, position,
        vector::double[] as raw,
        case when raw_centroids then raw else unit_length(raw) end as unit
    from run_windows
    join open_set_settings using (run)
    join (select run, model from run_models) using (run)
    join embeddings using (model, window_id)
    where role = 'enroll'
),

-- In the order of their positions. An ordered aggregate would copy every vector into its sort.
gathered as (
    select
        run, model, seconds, n_enroll, corpus, speaker, speaker_no,
        list_select(list(unit), list_grade_up(list(position))) as vectors
    from scaled
    join run_cells using (run, seconds)
    where position <= n_enroll
    group by run, model, seconds, n_enroll, corpus, speaker, speaker_no
),

summed as (
    select *, vector_sum(vectors) as total from gathered
)

select
    run, model, seconds, n_enroll, corpus, speaker, speaker_no,
    len(vectors) as n_windows, -- The enrolment windows that went into it.
    unit_length(total) as centroid -- The speaker's unit vector.
from summed
where list_dot_product(total, total) > 0
