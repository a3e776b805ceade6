-- The corrections, from the latest on.
select *, count(*) over () as total from corrections order by number desc limit $limit offset $offset
