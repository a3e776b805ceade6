-- Where each side of a list is heard: its first utterance, of the segments in `used`.
select side, s.speaker as speaker, path, start_s, end_s
from used
join segments as s using (corpus, name)
join (select side_no, side from trial_sides where trial_list = $trial_list) using (side_no)
qualify row_number() over (partition by side_no order by name) = 1
