select model, kind, licence, hardware, busy, real_time_factor, ms_per_4s_window
from deployment_choices
where run = $run and seconds = $seconds
order by dir desc, model
