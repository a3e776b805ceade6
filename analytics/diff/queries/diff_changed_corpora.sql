-- The corpora that both runs tested, but with other segments or labels.
select distinct corpus
from (from run_inputs where run = $before) as a
join (from run_inputs where run = $after) as b using (input, role, corpus)
where input in ('audio', 'labels') and role = 'tested' and a.digest <> b.digest
order by corpus
