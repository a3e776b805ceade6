-- The newest audit of the run's corpora: by the run's model, or else by its best.
select run as audit, model as audit_model, gap, segments, listed_segments
from label_audit
join runs using (run)
where gap > 0 and run = coalesce($audit, run)
    and ($run::varchar is null or run in (
        select run from run_inputs where corpus in (select corpus from run_inputs where run = $run)
    ))
order by model = $model desc nulls last, created_at desc, gap desc
limit 1
