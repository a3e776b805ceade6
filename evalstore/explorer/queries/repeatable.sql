-- The runs that can be made again or compared, from the newest on.
select run, kind from runs where kind <> 'audit' order by created_at desc
