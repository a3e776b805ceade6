-- One row per row of run_inputs whose thing is no longer what the run read. Vectors that are
-- missing altogether are no change: a copy made with --no-embeddings has the same results.
select
    run_inputs.*,
    digest_now is null as gone -- True where the store no longer has the thing.
from run_inputs
join input_digests using (run, input_no)
where digest is not null
    and digest is distinct from digest_now
    and not (input = 'vectors' and digest_now is null and digest <> 'other')
