-- The queue: likely faults first, and within each part the most errors first.
select * from queue order by place limit $limit offset $offset
