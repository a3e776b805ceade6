-- Leave-one-out takes every speaker, and enrols those with a window to spare. Protocols with splits
-- take those who fill the plan.
with each_speaker as (
    select corpus, seconds, speaker, count(*) as windows from planned_windows group by corpus, seconds, speaker
)

select
    corpus, seconds, n_enroll, n_probes, count(speaker) as speakers,
    count(*) filter (windows > n_enroll) as can_enroll,
    (
        select count(distinct speaker) from filled_plans as f
        where (f.corpus, f.seconds) = (plans.corpus, plans.seconds)
    ) as fill_plan,
    coalesce(sum(windows), 0)::bigint as windows
from plans
left join each_speaker using (corpus, seconds)
group by corpus, seconds, n_enroll, n_probes
order by corpus, seconds
