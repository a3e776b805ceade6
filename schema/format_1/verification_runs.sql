select *, 0::bigint as n_spoofs from store.main.verification_runs
