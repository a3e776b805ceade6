-- One row per role, from two runs' decisions. A trial whose label changed has its later role.
select
    coalesce(b.role, a.role) as role,
    count(*) filter (a.role is not null and b.role is not null) as shared,
    count(*) filter (b.is_right and not a.is_right) as now_right,
    count(*) filter (a.is_right and not b.is_right) as now_wrong,
    count(*) filter (b.role is null) as only_before,
    count(*) filter (a.role is null) as only_after
from earlier as a
full join later as b using (id)
group by coalesce(b.role, a.role)
order by coalesce(b.role, a.role) in ('known', 'target') desc
