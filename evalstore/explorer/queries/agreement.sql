-- How often each of the two is right.
select
    count(*) filter (is_right and other_right) as both_right,
    count(*) filter (is_right and not other_right) as only_first,
    count(*) filter (other_right and not is_right) as only_other,
    count(*) filter (not is_right and not other_right) as neither
from paired
