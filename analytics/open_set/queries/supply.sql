select
    count(distinct (corpus, speaker)) as listed_speakers,
    -- Leave-one-out takes all the probes that a speaker has, so only its enrolments can be cut.
    (
        select bool_or(shrunk and (not $leave_one_out or n_enroll < coalesce(chosen_enroll, $usual)))
        from plans
        where corpus in $corpora and seconds in $seconds
    ) as shrunk
from segments
where corpus in $corpora and ({where})
