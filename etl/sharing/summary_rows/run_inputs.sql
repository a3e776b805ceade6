-- Nothing is left to hash again, so each input keeps the state that it has now.
select i.* replace (case when c.run is not null then 'other' end as digest)
from run_inputs as i
left join changed_inputs as c using (run, input_no)
