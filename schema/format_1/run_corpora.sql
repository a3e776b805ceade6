-- The corpora that each run read. An open-set run kept no record of those it fitted a back end on.
select distinct run, corpus, 'tested' as role from run_speakers
union
select run, corpus, 'tested' from store.main.audited_corpora
union
select run, corpus, replace(purpose, 'trials', 'tested')
from store.main.verification_sources
where corpus is not null
union
select run, corpus, 'training'
from store.main.runs
join store.main.run_models using (run)
join (select distinct model, corpus from embeddings join windows using (window_id)) using (model)
where kind = 'open-set'
    and (settings ->> 'backend') <> 'cosine'
    and (len(settings ->> '$.train[*]') = 0 or list_contains(settings ->> '$.train[*]', corpus))
