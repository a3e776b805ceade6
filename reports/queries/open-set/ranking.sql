-- The contenders at one length under the rule to deploy, from the best down.
select
    model, case when leads then 'yes' when not leads then 'no' end as leads,
    s.dir, dir_low, dir_high, coalesce(far_speaker_high, far_high) as far_limit
from leading_group as g
join open_set_summary as s using (run, model, seconds, n_enroll)
where run = $run and seconds = $seconds and rule = $rule
order by model <> recommended, g.mean_dir desc, g.dir desc, model
