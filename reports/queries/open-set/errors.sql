select
    label as model, error, speaker, taken_for, score,
    $short_path(coalesce(listed_path, segment), 2) as file, start_s
from errors
join (select run, system as model, label, position from run_systems where backend is null) using (run, model)
left join (select window_id, segment from windows) using (window_id)
left join (select corpus, name as segment, listed_path from segments) using (corpus, segment)
where run = $run and split = 0 and rule = $rule and seconds = $seconds and n_enroll = $n_enroll
qualify row_number() over (
    partition by label, error order by case when error = 'rejected' then score else -score end, window_id
) <= 3
order by position, error, case when error = 'rejected' then score else -score end, window_id
