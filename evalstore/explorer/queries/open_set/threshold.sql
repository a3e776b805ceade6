-- The lowest threshold that keeps to the target FAR: on development speakers, where the run has any.
with impostors as (
    select
        case when match_no = speaker_no then runner_up_score else rule_score end as rule_score
    from searches
    where score is not null and case when $held_out then part = 'dev' else not enrolled end
),

ranked as (select list_reverse_sort(list(rule_score)) as scores from impostors)

select
    case
        when $rule = 'same-set'
            then nextafter(scores[floor($far * len(scores) + 1e-9)::integer + 1], 'inf'::double)
        else strict_threshold(scores, $far)
    end as threshold,
    impostors_allowed(len(scores), $far) < 0 as too_few
from ranked
where len(scores) > 0
