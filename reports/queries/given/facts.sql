with speakers as (
    select
        list(distinct corpus order by corpus) as corpora,
        bool_or(synthetic) as synthetic,
        bool_or(provisional) or (select provisional from runs where run = $run) as provisional,
        count(*) filter (enrolled) as gallery_size,
        count(*) filter (not enrolled) as strangers
    from run_speakers
    left join corpora using (corpus)
    where run = $run
),

probes as (
    select count(*) filter (enrolled) as known_probes, count(*) filter (not enrolled) as unknown_probes
    from run_windows
    join run_speakers using (run, speaker_no)
    where run = $run and role = 'probe'
)

select
    *, 'strict' as rule, 0 as headline, 0 as n_enroll, null as filter,
    exists (from run_inputs where run = $run and input = 'scores') as has_results
from open_set_settings
join given_runs using (run)
left join shared_sessions using (run), speakers, probes
where run = $run
