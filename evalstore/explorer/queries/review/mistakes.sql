with named as (select speaker_no, corpus, speaker from run_speakers where run = $run and split = 0),

wrong as (
    select
        window_id, enrolled, speaker_no, match_no <> speaker_no as confused,
        case when match_no = speaker_no then runner_up_no else match_no end as rival_no,
        rule_accepts($rule, score, lead, threshold, margin) as accepted
    from probe_matches
    left join (from run_rules where rule = $rule) using (run, model, seconds, n_enroll, split)
    where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll
        and split = 0 and case when enrolled then not (accepted and correct) else accepted end
)

select
    own.corpus, own.speaker, rival.corpus as other_corpus, rival.speaker as other_speaker,
    w.segment, enrolled, confused, accepted
from wrong
join named as own using (speaker_no)
join named as rival on rival.speaker_no = rival_no
left join windows as w using (window_id)
