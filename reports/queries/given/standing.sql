-- The contenders under rule strict, from the best down.
select
    label as model, case when leads then 'yes' when not leads then 'no' end as leads, detectable,
    s.threshold, s.dir, s.dir_low, s.dir_high, s.far, s.far_high, s.mean_dir, supported,
    top1, top_s_eer, top_s_eer_low, top_s_eer_high, top1_eer, top1_eer_low, top1_eer_high
from open_set_summary as s
join (select run, system as model, label, position, leads, detectable from given_standing) using (run, model)
join operating_points using (run, model, rule)
semi join open_set_settings using (run, target_far)
where run = $run and rule = 'strict' and not promised
order by s.mean_dir desc, position
