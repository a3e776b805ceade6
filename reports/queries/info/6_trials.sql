select
    trial_list, count(*) as trials, count(*) filter (target) as targets,
    (
        select string_agg(score_set, ', ' order by score_set)
        from score_sets as s where s.trial_list = p.trial_list
    ) as scores
from (
    select trial_list, target from trial_pairs
    -- A probe of a 1:N list is one trial, and a target where its speaker is enrolled.
    union all
    select trial_list, bool_or(role = 'enroll') over (partition by trial_list, speaker)
    from search_sides
    join trial_sides using (trial_list, side_no)
    qualify role = 'probe'
) as p
group by trial_list
order by trial_list
