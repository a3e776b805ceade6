-- A speaker's enrolment windows; or other probes, where the run has no enrolment of theirs.
-- A given gallery has no count of enrolments, and its first five are played.
with theirs as (
    select window_id, role, position, session
    from run_windows
    where run = $run and seconds = $seconds and speaker_no = $speaker_no and window_id <> $window
    qualify role = min(role) over () and position <= coalesce(nullif($n_enroll, 0), 5)
)

select window_id, role, position, theirs.session, segment, path
from theirs
left join windows using (window_id)
order by position
