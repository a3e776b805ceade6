-- The probe under each condition.
select d.window_id, condition, path
from degraded_windows as d
join conditions using (condition)
join windows as w on w.window_id = clean_id
where clean_id = $window
order by position
