-- One row per trial that one run decided rightly and the other did not. Relabelled trials come
-- first, and then those whose score moved most. `places` says where each side's audio is.
select
    case when b.is_right then 'now right' else 'now wrong' end as flip,
    b.role as role,
    $system_before::varchar as system_before, $system_after::varchar as system_after,
    b.enroll as enroll, b.test as test,
    a.target as target_before, b.target as target_after,
    a.outcome as outcome_before, b.outcome as outcome_after,
    a.score as value_before, b.score as value_after,
    coalesce(b.enroll_speaker, e.speaker_after) as enroll_speaker,
    coalesce(a.test_speaker, t.speaker_before) as speaker_before,
    coalesce(b.test_speaker, t.speaker_after) as speaker_after,
    e.path as enroll_path, t.path as path, t.start_s as start_s, t.end_s as end_s
from earlier as a
join later as b using (id)
left join places as e on e.side = b.enroll
left join places as t on t.side = b.test
where a.is_right <> b.is_right
order by b.is_right, a.target = b.target, abs(b.score - a.score) desc nulls first, b.trial_no
