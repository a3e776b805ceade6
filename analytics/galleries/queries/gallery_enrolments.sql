-- A speaker's first window of each clip counts first, then the second. A null $n_enroll takes all.
select speaker, row_number() over (partition by speaker order by place, clip_no) as position, vector
from enrolments
where gallery = $gallery
qualify coalesce(position <= $n_enroll, true)
