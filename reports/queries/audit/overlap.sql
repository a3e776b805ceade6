select model, dataset, corpus, segments, speakers, $short_path(example, 3) as example
from training_overlap
join run_models using (model)
join (select distinct run, corpus from run_inputs where input = 'audio') using (run, corpus)
where run = $run
order by position, dataset, corpus
