-- A window, clean or degraded.
with twin as (from degraded_windows join conditions using (condition) where window_id = $window)

select recording, path, channel, start_s, seconds, condition, kind, settings
from windows
left join twin on true
where windows.window_id = coalesce((select clean_id from twin), $window)
