-- What each system makes of the trial, at its own EER threshold.
select system, score, eer_threshold, coalesce(score >= eer_threshold, false) as accepted
from scored
order by system
