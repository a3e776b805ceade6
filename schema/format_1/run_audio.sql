-- Only open-set runs kept their windows. Any other use of a corpus counts as one of all of it.
select run, r.corpus, segment, r.speaker, window_id
from run_windows as r
join windows using (window_id)
union all
select run, corpus, name, speaker, null
from (
    select distinct run, corpus
    from run_corpora
    where role = 'training' or run not in (select run from open_set_settings)
)
join segments using (corpus)
