select
    label as model, kind,
    concat(case when $corpora > 1 then corpus || '/' end, speaker) as speaker,
    case when $corpora > 1 then other_corpus || '/' || other_speaker else other_speaker end as other_speaker,
    errors, share
from error_sources as e
join run_models as m using (run, model)
where run = $run and seconds = $seconds and kind <> 'look-alike' and e.position <= 3
order by
    m.position, list_position(['accepted', 'matched', 'missed', 'misnamed'], kind),
    e.other_speaker is not null, e.position
