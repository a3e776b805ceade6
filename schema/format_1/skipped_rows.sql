select *, null::varchar as speaker from store.main.skipped_rows
