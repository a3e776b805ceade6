select
    label as model,
    concat(case when $corpora > 1 then corpus || '/' end, speaker) as speaker,
    concat(case when $corpora > 1 then other_corpus || '/' end, other_speaker) as other_speaker,
    errors as probes, share, threshold_if_one, dir_if_one, dir,
    dir_if_one - dir >= 0.01 as worth_a_point
from error_sources as e
join open_set_results using (run, model, seconds)
join run_models as m using (run, model)
where run = $run and seconds = $seconds and n_enroll = $n_enroll and rule = 'combined'
    and kind = 'look-alike' and e.position <= 5 and $only in ('', label)
order by m.position, e.position
