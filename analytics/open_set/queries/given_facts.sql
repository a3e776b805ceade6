-- Who names the strangers of a given list, and which of its probes the corpus casts doubt on.
with enrolments as (from listed where role = 'enroll'),

probes as (from listed where role = 'probe'),

strangers as (
    select
        count(label) = count(*) as list_names_strangers,
        -- One label for all of them, such as a folder named unknown, is nobody's.
        not list_names_strangers and count(corpus_label) = count(*)
            and count(distinct corpus_label) > 1 as corpus_names_strangers
    from probes
    where not enrolled
),

enrolled_as as (select corpus, corpus_label, list(distinct label) as labels from enrolments group by all)

select
    *,
    (select count(*) - count(distinct window_id) from probes) as copies,
    (select count(*) from probes semi join enrolments using (window_id)) as enrolled_copies,
    (
        select count(*) from probes join enrolled_as using (corpus, corpus_label)
        where not (enrolled and list_contains(labels, label))
    ) as contradicted
from strangers
