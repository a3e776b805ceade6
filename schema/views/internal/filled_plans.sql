-- One row per planned window of a speaker who fills the plan, up to its counts. Protocols that
-- take equal numbers from everybody read these.
select corpus, seconds, speaker, role, position, window_id
from planned_windows
join plans using (corpus, seconds)
where position <= case when role = 'enroll' then n_enroll else n_probes end
qualify count(*) over (partition by corpus, seconds, speaker) = n_enroll + n_probes
