-- One row per trial of each list.
select
    p.trial_list as trial_list,
    p.trial_no as trial_no,
    e.side as enroll, -- The enrolment side's id.
    t.side as test, -- The test side's id.
    p.target as target,
    e.speaker as enroll_speaker, -- The enrolment side's speaker, where the list shows it.
    t.speaker as test_speaker, -- The test side's speaker, where the list shows it.
    p.target is null as spoof, -- True where the test is a spoof of the enrolled speaker.
    coalesce(g.attributes, map {}::map(varchar, varchar)) as attributes -- The trial's other columns.
from trial_pairs as p
join trial_sides as e on e.trial_list = p.trial_list and e.side_no = p.enroll_no
join trial_sides as t on t.trial_list = p.trial_list and t.side_no = p.test_no
left join trial_groups as g on g.trial_list = p.trial_list and g.group_no = p.group_no
