select count(distinct erasure) as speakers_kept_out from erasures having count(*) > 0
