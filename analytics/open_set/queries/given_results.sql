-- An imported system's candidates for each of the run's probes, from the best down.
select probe_no, people.speaker_no, score
from imported_matches
join {sides} as probe on probe.side_no = test_no
join {sides} as candidate on candidate.side_no = enroll_no
join used on used.role = 'probe' and used.utterance = probe.name
join people on people.enrolled and people.speaker = candidate.name
where trial_list = $list and score_set = $system
order by probe_no, score desc, people.speaker_no
