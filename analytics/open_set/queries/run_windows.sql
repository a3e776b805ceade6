-- The usable windows of the chosen speakers, in the order that their vectors are read.
select usable.*, speaker_no
from usable
join dealt using (corpus, speaker)
where split = 0 and (enrolled or role = 'enroll' or position <= $unknown_probes)
order by seconds, role, speaker_no, position
