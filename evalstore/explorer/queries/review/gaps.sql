-- Whether clips of one label are closer than clips of two.
select model, segments, listed_segments, same_cosine, different_cosine, gap
from label_audit
where run = $run
order by gap desc
