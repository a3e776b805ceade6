-- One row per row of run_inputs, with the thing's hash as the store holds it now. Paths and the
-- order of rows stay out of it, as they change no result.
with hashed_segments as (
    select
        corpus,
        name as segment,
        md5_number_lower(concat(name, '|', recording, '|', channel, '|', start_s, '|', end_s)) as audio,
        md5_number_lower(concat(
            name, '|', speaker, '|', session, '|', language, '|', provisional, '|',
            list_sort(map_entries(attributes))::varchar
        )) as labels
    from segments
    join corpora using (corpus)
    semi join run_inputs using (corpus)
),

-- A null run stands for every run that read the whole corpus.
of_segments as (
    select null as run, corpus, sum(audio) as audio, sum(labels) as labels
    from hashed_segments
    group by corpus
    union all
    select run, corpus, sum(audio) as audio, sum(labels) as labels
    from (
        select distinct run, corpus, segment
        from run_audio
        semi join (from run_inputs where input = 'audio' and not whole) using (run, corpus)
    )
    join hashed_segments using (corpus, segment)
    group by run, corpus
),

vectors_read as (
    select distinct case when not whole then run end as run, model, corpus
    from run_inputs
    where input = 'vectors'
),

windows_read as (
    select null as run, corpus, window_id
    from windows
    semi join (from vectors_read where run is null) using (corpus)
    union all
    select distinct run, corpus, window_id from run_audio semi join vectors_read using (run, corpus)
),

-- A stored vector never changes, so it is enough to know which windows have one.
of_vectors as (
    select v.run as run, model, v.corpus as corpus, sum(window_id) as vectors
    from vectors_read as v
    join windows_read as w on w.run is not distinct from v.run and w.corpus = v.corpus
    semi join embeddings using (model, window_id)
    group by v.run, model, v.corpus
),

of_plans as (
    select
        corpus, seconds, whole,
        sum(md5_number_lower(concat(window_id, '|', role, '|', position))) as plan
    from (
        select *, true as whole from planned_windows
        union all
        select *, false as whole from filled_plans
    )
    semi join run_inputs using (corpus, seconds, whole)
    group by corpus, seconds, whole
)

select
    i.run as run,
    i.input_no as input_no,
    case i.input
        when 'audio' then s.audio::varchar
        when 'labels' then s.labels::varchar
        when 'plan' then p.plan::varchar
        when 'vectors' then v.vectors::varchar
        when 'model' then m.fingerprint
        when 'condition' then c.fingerprint
        when 'trials' then t.trials_sha256 || t.labels_sha256
        when 'scores' then x.scores_sha256
        when 'rttm' then r.digest
        when 'uem' then u.digest
    end as digest_now -- Null where the store no longer has the thing.
from run_inputs as i
left join of_segments as s
    on s.corpus = i.corpus
    and s.run is not distinct from case when not i.whole then i.run end
left join of_vectors as v
    on v.model = i.model and v.corpus = i.corpus
    and v.run is not distinct from case when not i.whole then i.run end
left join of_plans as p on p.corpus = i.corpus and p.seconds = i.seconds and p.whole = i.whole
left join models as m on m.model = i.model
left join conditions as c on c.condition = i.condition
left join trial_lists as t on t.trial_list = i.trial_list
left join score_sets as x on x.trial_list = i.trial_list and x.score_set = i.score_set
left join rttms as r on r.rttm = i.rttm
left join uems as u on u.uem = i.uem
