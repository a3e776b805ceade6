with each_speaker as (
    select count(*) as probes
    from run_windows
    where run = $run and seconds = $seconds and role = 'probe'
    group by speaker_no
)

select count(*) as speakers, max(probes) / avg(probes) as most_over_mean from each_speaker
