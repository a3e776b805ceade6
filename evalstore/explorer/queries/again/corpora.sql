-- The corpora with audio that the run's vectors were of, tested or trained on.
select distinct corpus
from run_inputs
semi join (from segments where recording is not null) using (corpus)
anti join (from corpora where source = $withheld) using (corpus)
where run = $run and input = 'vectors'
order by corpus
