select
    *,
    rule_accepts($rule, score, lead, $threshold, $margin) as accepted,
    case
        when not enrolled then case when accepted then 'false accept' end
        when score is null then 'failed'
        when not accepted then 'rejected'
        when not correct then 'wrong name'
    end as error
from searches
where part = 'test'
    and ($slice::varchar is null or window_id in (
        select window_id from run_windows
        where run = $run and seconds = $seconds and coalesce(labels[$slice::varchar], '') = $value
    ))
