select
    count(distinct (corpus, speaker)) as listed_speakers,
    (select bool_or(shrunk) from plans where corpus in $corpora and seconds in $seconds) as shrunk
from segments
where corpus in $corpora and ({where})
