-- The rates in the gallery at hand, and the range of the scores.
select
    count(*) filter (enrolled) as known_probes,
    count(*) filter (enrolled and error is null) as identified,
    count(*) filter (error = 'wrong name') as misidentified,
    count(*) filter (not enrolled and score is not null) as unknown_probes,
    count(*) filter (error = 'false accept') as false_accepts,
    identified / nullif(known_probes, 0) as dir,
    false_accepts / nullif(unknown_probes, 0) as far,
    misidentified / nullif(known_probes, 0) as misidentification,
    min(rule_score) as lowest,
    max(rule_score) as highest
from judged
