-- Each rate before and after, on the searches that both runs made, each at its own threshold.
select
    [avg(a.is_right::integer) filter (b.known), avg(b.is_right::integer) filter (b.known)] as dir,
    [avg(1 - a.is_right::integer) filter (not b.known), avg(1 - b.is_right::integer) filter (not b.known)] as far,
    [avg(a.correct::integer) filter (b.known), avg(b.correct::integer) filter (b.known)] as top1
from earlier as a
join later as b using (id)
