-- How many items are open.
select count(*) as total from queue
