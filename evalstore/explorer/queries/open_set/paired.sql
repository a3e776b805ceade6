with answers as (
    select
        model, window_id, enrolled, speaker_no, match_no, score,
        rule_accepts($rule, score, lead, threshold, margin) as accepted,
        case when enrolled then accepted and correct else not accepted end as is_right
    from probe_matches
    left join (from run_rules where rule = $rule) using (run, model, seconds, n_enroll, split)
    where run = $run and model in ($model, $other) and seconds = $seconds and n_enroll = $n_enroll
        and split = $split and part = 'test' and (enrolled or score is not null)
)

select
    window_id, enrolled, a.speaker_no, a.is_right, b.is_right as other_right,
    case when a.accepted then a.match_no end as answer_no,
    case when b.accepted then b.match_no end as other_answer_no
from (from answers where model = $model) as a
join (from answers where model = $other) as b using (window_id, enrolled)
where ($slice::varchar is null or window_id in (
        select window_id from run_windows
        where run = $run and seconds = $seconds and coalesce(labels[$slice::varchar], '') = $value
    ))
