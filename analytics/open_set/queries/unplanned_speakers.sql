-- Speakers who have room for a window, and none in the plan. Plans of store format 1 left them out.
select count(distinct (corpus, speaker))
from segments
join plans using (corpus)
anti join planned_windows using (corpus, seconds, speaker)
where corpus in $corpora and seconds in $seconds and seconds > 0 and end_s - start_s > seconds + 1e-3
