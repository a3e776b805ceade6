-- The runs that can be made again or compared, from the newest on.
select run, kind from runs where kind not in ('audit', 'gate') order by created_at desc
