-- With no accept, the limit is that of one unseen speaker with the most probes, all of which pass.
select
    far, ceil(-ln(0.05) / far * $most_over_mean)::bigint as all_speakers,
    greatest(all_speakers - $speakers, 0) as more_speakers
from (select distinct unnest([0.05, 0.01, 0.001, $far]::double[]) as far)
order by far desc
