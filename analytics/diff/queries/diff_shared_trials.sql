-- The trials of both runs, in the order of the later one.
select
    b.trial_no as trial_no,
    a.score as score_before, b.score as score_after,
    a.target as target_before, b.target as target_after
from earlier as a
join later as b using (id)
order by b.trial_no
