select label as model, position as colour, mark, target_far as x, dir as y, dir_low as low, dir_high as high
from operating_points
semi join open_set_summary using (run, model, seconds, n_enroll, rule, gallery_size)
join run_models using (run, model)
cross join (values ('band'), ('line')) as _ (mark)
where run = $run and rule = 'combined' and seconds = $seconds and n_enroll = $n_enroll
    and supported and not promised
qualify count(*) over (partition by label, mark) > 1
order by colour, mark, x
