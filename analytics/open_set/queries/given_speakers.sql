-- The speakers of a given list, with the gallery's first. Some of those may have no window.
with people as (
    select unnest($gallery::varchar[]) as speaker, true as enrolled
    union
    select speaker, enrolled from used
),

homes as (select speaker, enrolled, min(corpus) as corpus from used group by all)

select
    0 as split, coalesce(corpus, $corpus) as corpus, speaker, 'test' as part, enrolled,
    row_number() over (order by enrolled desc, speaker) - 1 as speaker_no
from people
left join homes using (speaker, enrolled)
order by speaker_no
