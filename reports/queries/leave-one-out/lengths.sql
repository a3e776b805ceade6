with shared as (
    from run_breakdowns where run = $run and breakdown = 'length'
)

select
    label as model, seconds, d.speakers, d.estimate as dir, d.low as dir_low, d.high as dir_high,
    m.estimate as mean_dir, m.low as mean_dir_low, m.high as mean_dir_high
from (from shared where metric = 'dir') as d
join (from shared where metric = 'mean_dir') as m using (run, system, seconds)
join run_systems using (run, system)
order by position, label, seconds
