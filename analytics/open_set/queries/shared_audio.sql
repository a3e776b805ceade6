-- The first recording, if any, that lies in more than one of the corpora.
select list(distinct corpus order by corpus) as corpora, min(path) as path
from segments
where corpus in $corpora and recording is not null
group by recording
having min(corpus) <> max(corpus)
order by path
limit 1
