-- Format 1 kept no such record.
select '' as path_sha256 where false
