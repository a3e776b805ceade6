-- The trial, with the utterances of its two sides.
select trial_no, target, e.utterances as enroll_ids, t.utterances as test_ids
from trial_pairs as p
join trial_sides as e on e.trial_list = p.trial_list and e.side_no = enroll_no
join trial_sides as t on t.trial_list = p.trial_list and t.side_no = test_no
where p.trial_list = $trial_list and trial_no = $trial
