with sizes as (
    select *, max(gallery_size) filter (not extrapolated) over (partition by model) as measured
    from operating_points
    semi join open_set_settings using (run, target_far)
    join run_models using (run, model)
    where run = $run and rule = 'combined' and seconds = $seconds and n_enroll = $n_enroll
        and supported and not promised
)

select label as model, position as colour, mark, gallery_size as x, dir as y, dir_low as low, dir_high as high
from sizes, (values ('band'), ('line'), ('dashed')) as _ (mark)
where case mark when 'line' then gallery_size <= measured when 'dashed' then gallery_size >= measured else true end
order by colour, mark, x
