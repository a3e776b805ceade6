-- One row per search that one run decided rightly and the other did not. Relabelled probes come
-- first, and then those whose value moved most.
select
    case when b.is_right then 'now right' else 'now wrong' end as flip,
    b.role as role,
    $system_before::varchar as system_before, $system_after::varchar as system_after,
    b.corpus as corpus,
    a.speaker as speaker_before, b.speaker as speaker_after,
    a.outcome as outcome_before, b.outcome as outcome_after,
    a.match as match_before, b.match as match_after,
    a.value as value_before, b.value as value_after,
    w.segment as segment, w.path as path, w.start_s as start_s, w.start_s + w.seconds as end_s,
    b.window_id as window_id
from earlier as a
join later as b using (id)
left join windows as w on w.window_id = b.window_id
where a.is_right <> b.is_right
order by b.is_right, a.speaker = b.speaker, abs(b.value - a.value) desc nulls first, b.window_id, b.role
