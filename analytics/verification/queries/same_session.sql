-- The share of a list's target trials whose sides share a session or a file.
with sides as (
    select side_no, list(coalesce('s' || session, 'r' || recording)) as sessions
    from used join segments using (corpus, name)
    where coalesce(session, recording) is not null
    group by side_no
)
select avg(list_has_any(e.sessions, t.sessions)::integer)
from trial_pairs
join sides as e on e.side_no = enroll_no
join sides as t on t.side_no = test_no
where trial_list = $name and target
