-- One row per segment as its source gives it, with no correction.
select * from segments anti join original_segments using (corpus, name)
union all
select * exclude (corrected_speaker, excluded) from original_segments
