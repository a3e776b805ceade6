select
    trial_no, a.target,
    coalesce(a.score >= a.eer_threshold, false) = a.target as is_right,
    coalesce(b.score >= b.eer_threshold, false) = a.target as other_right
from scored as a
join scored as b using (trial_no)
where a.system = $system and b.system = $other and a.target is not null
