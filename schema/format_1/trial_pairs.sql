select *, null::integer as group_no from store.main.trial_pairs
