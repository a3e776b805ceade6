with side_labels as (
    select unnest(labels) as label, generate_subscripts(labels, 1) - 1 as side_no
    from (select $labels::integer[] as labels)
)

select
    scored.*,
    case
        when target and not coalesce(score >= $threshold, false) then 'miss'
        when not target and score >= $threshold then 'false match'
        when target is null and score >= $threshold then 'accepted spoof'
    end as error
from scored
left join side_labels as e on e.side_no = enroll_no
left join side_labels as t on t.side_no = test_no
where case
    -- An attack's spoofs stand beside all other trials. Other groups hold no spoofs.
    when $column::varchar = 'attack' and target is not null then true
    when $column is not null then ($column = 'attack' or target is not null) and group_no in (
        select group_no from trial_groups
        where trial_list = $trial_list and attributes[$column] = $value::varchar
    )
    when $label::integer is not null then target is not null
        and $label = case when e.label = t.label then e.label when e.label <> t.label then -1 end
    else true
end
