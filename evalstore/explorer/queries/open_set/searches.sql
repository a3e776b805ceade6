select
    window_id, speaker_no, part, enrolled, match_no, score, runner_up_score, lead, correct,
    rule_value($rule, score, lead) as rule_score
from probe_matches
where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and split = $split
