select
    s.*,
    (select min(corpus) from store.main.audited_corpora where run = s.run having count(*) = 1) as closest_corpus
from store.main.suspect_segments as s
