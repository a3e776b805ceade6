-- The search, and the closest speaker other than the probe's own.
with named as (
    select speaker_no, corpus, speaker from run_speakers where run = $run and split = $split
),

search as (
    select
        *,
        rule_value($rule, score, lead) as rule_score,
        rule_accepts($rule, score, lead, $threshold, $margin) as accepted,
        case when match_no = speaker_no then runner_up_no else match_no end as rival_no,
        case when match_no = speaker_no then runner_up_score else score end as rival_score
    from probe_matches
    where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll
        and split = $split and window_id = $window and enrolled = $enrolled
)

select
    window_id, enrolled, score, lead, runner_up_no, rule_score, accepted, correct, s.speaker_no, rival_no,
    rival_score, own.corpus, own.speaker, rival.corpus as rival_corpus, rival.speaker as rival,
    w.segment, w.session, w.path, w.start_s, w.seconds
from search as s
join named as own using (speaker_no)
left join named as rival on rival.speaker_no = rival_no
left join (from windows where window_id = $window) as w using (window_id)
