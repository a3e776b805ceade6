with side_labels as (
    select unnest(labels) as label, generate_subscripts(labels, 1) - 1 as side_no
    from (select $labels::integer[] as labels)
)

select
    scored.*,
    case
        when target and not coalesce(score >= $threshold, false) then 'miss'
        when not target and score >= $threshold then 'false match'
    end as error
from scored
left join side_labels as e on e.side_no = enroll_no
left join side_labels as t on t.side_no = test_no
where $label::integer is null
    or $label = case when e.label = t.label then e.label when e.label <> t.label then -1 end
