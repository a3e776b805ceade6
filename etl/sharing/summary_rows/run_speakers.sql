-- Reports count these rows. Nothing tells two of a corpus and role apart.
select
    run, split, corpus, 'withheld' as speaker,
    (row_number() over (partition by run order by lot) - 1)::integer as speaker_no,
    null::varchar as language, part, enrolled
from (select *, random() as lot from run_speakers where split = 0)
order by speaker_no
