-- One row per run and thing that has changed since the run read it. Such a run is out of date.
with described as (
    select
        run,
        input,
        case
            when model is not null then 'model'
            when corpus is not null then 'corpus'
            when input = 'trials' then 'trial list'
            when input = 'scores' then 'score set'
            when input in ('rttm', 'uem') then upper(input) || ' set'
            else input
        end as kind,
        coalesce(model, corpus, condition, score_set, trial_list, rttm, uem) as name,
        case
            when input = 'store' then 'was changed before its upgrade from format 1'
            when input = 'plan' then 'has other planned windows'
            when input = 'audio' then 'has other audio or segments'
            when input = 'labels' or (input = 'trials' and not gone) then 'has other labels'
            when input = 'vectors' then 'has other vectors'
            when gone then 'is gone'
            else 'has other content'
        end as change
    from changed_inputs
    -- Other audio brings other labels, and both bring other windows. Only the cause is named.
    qualify rank() over (
        partition by run, corpus, model order by list_position(['audio', 'labels', 'plan'], input)
    ) = 1
)

select distinct
    run,
    kind, -- What has changed, such as corpus, model or trial list.
    name, -- Its name.
    change -- How, in words that follow the name.
from described
