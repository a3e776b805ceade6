-- A null digest stands for the thing as it is now, which is what a current run of format 1 read.
with outdated as (
    select run
    from store.main.runs
    anti join data_stamps using (kind, data_stamp)
    where kind <> 'diarization'
),

-- The stamp of an audit or a verification run missed audio that was replaced under its old name.
replaced_audio as (
    select distinct run, corpus
    from (
        select run, s.corpus
        from run_corpora
        anti join open_set_settings using (run)
        join store.main.run_models using (run)
        join embedding_attempts using (model)
        join windows as w using (window_id, corpus)
        join segments as s on s.corpus = w.corpus and s.name = w.segment
        group by run, model, s.corpus, s.name
        having bool_and(w.recording <> s.recording)
    )
),

every_input as (
    select
        run, unnest(['audio', 'labels']) as input, role, corpus, true as whole,
        if(replaced.run is null, null, 'other') as digest
    from run_corpora
    left join replaced_audio as replaced using (run, corpus)
    union all by name
    select distinct run, 'plan' as input, 'tested' as role, corpus, seconds, false as whole from run_windows
    union all by name
    select run, 'model' as input, if(is_baseline, 'baseline', 'tested') as role, position, model, label
    from store.main.run_models
    union all by name
    select run, 'vectors' as input, role, model, corpus, role = 'training' or kind = 'audit' as whole
    from store.main.run_models
    join run_corpora using (run)
    join store.main.runs using (run)
    union all by name
    select distinct run, 'condition' as input, 'tested' as role, condition from robustness_results
    union all by name
    select distinct run, 'trials' as input, replace(purpose, 'trials', 'tested') as role, trial_list
    from store.main.verification_sources
    where trial_list is not null
    union all by name
    select distinct
        run, 'scores' as input, replace(purpose, 'trials', 'tested') as role, lists.trial_list, score_set
    from store.main.verification_sources as lists
    join verification_results using (run)
    where lists.trial_list is not null and score_set is not null
    union all by name
    select *, if(uem is null, 'rttm', 'uem') as input from store.main.diarization_inputs
    union all by name
    select run, 'store' as input, 'tested' as role, 'other' as digest from outdated
)

select
    run,
    row_number() over (
        partition by run order by position, input, role, corpus, seconds, model, condition, trial_list, score_set
    )::integer as input_no,
    input, role, position, corpus, seconds, whole, model, label, condition, trial_list, score_set,
    rttm, uem, source, settings, digest
from every_input
