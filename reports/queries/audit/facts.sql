select
    list(corpus order by corpus) as corpora,
    bool_or(provisional) or (select provisional from runs where run = $run) as provisional,
    (select count(*) from duplicate_segments where run = $run) as duplicates,
    (
        select list(model order by position) from run_models join models using (model)
        where run = $run and kind = 'trained' and training_data is null
    ) as undocumented
from (select distinct run, corpus from run_inputs where input = 'audio')
join corpora using (corpus)
where run = $run
