-- The run's cells, from the most audio, the deployed rule and the recommended model on.
select
    model, label, seconds, n_enroll, rule, gallery_size, known_speakers,
    splits, held_out, leave_one_out, target_far, is_given,
    (select coalesce(list(distinct target_far), []) from operating_points where run = $run) as targets
from open_set_summary
join open_set_settings using (run)
cross join (select count(*) > 0 as is_given from given_runs where run = $run)
join (select run, system as model, label, backend, position from run_systems) using (run, model)
left join (
    select distinct seconds, n_enroll, recommended from leading_group where run = $run
) using (seconds, n_enroll)
where run = $run
order by
    seconds desc, n_enroll desc, is_given and rule <> 'strict', list_position(['combined', 'strict'], rule), rule,
    model = recommended desc nulls last, backend is not null, coalesce(mean_dir, dir, top1) desc, position
