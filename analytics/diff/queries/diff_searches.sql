-- One row per search that counts in a run's rates, in split 0. With no rule, the best match of each
-- known probe is the answer.
with matches as (
    from probe_matches
    where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll
        and split = 0 and part = 'test'
),

decided as (
    select window_id, enrolled, rule_value(rule, score, lead) as value, accepted
    from decisions
    where run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll
        and split = 0 and rule = $rule and counted
    union all
    select window_id, enrolled, score, score is not null from matches where enrolled and $rule is null
),

speakers as (select speaker_no, corpus, speaker from run_speakers where run = $run and split = 0)

select
    {'window_id': window_id, 'known': enrolled} as id,
    case when enrolled then 'known' else 'stranger' end as role,
    case when enrolled then accepted and correct else not accepted end as is_right,
    case
        when score is null then 'failed'
        when not accepted then 'rejected'
        when not enrolled then 'false accept'
        when correct then 'identified'
        else 'wrong name'
    end as outcome,
    window_id, enrolled as known, correct, value, m.speaker_no as speaker_no, match_no,
    own.corpus as corpus, own.speaker as speaker, best.speaker as match
from matches as m
join decided using (window_id, enrolled)
join speakers as own on own.speaker_no = m.speaker_no
left join speakers as best on best.speaker_no = m.match_no
order by window_id, enrolled
