-- The speakers with the most errors, in the gallery at hand.
select kind, speaker, errors, share
from error_sources
where run = $run and model = $model and seconds = $seconds and $rule = 'combined'
    and $n_enroll = (select max(n_enroll) from run_cells where run = $run)
    and other_speaker is null and kind in ('missed', 'accepted') and position <= 5
order by kind, position
