-- One row per trial of each list.
select
    p.trial_list as trial_list,
    p.trial_no as trial_no,
    e.side as enroll, -- The enrolment side's id.
    t.side as test, -- The test side's id.
    p.target as target,
    e.speaker as enroll_speaker, -- The enrolment side's speaker, where the list shows it.
    t.speaker as test_speaker -- The test side's speaker, where the list shows it.
from trial_pairs as p
join trial_sides as e on e.trial_list = p.trial_list and e.side_no = p.enroll_no
join trial_sides as t on t.trial_list = p.trial_list and t.side_no = p.test_no
