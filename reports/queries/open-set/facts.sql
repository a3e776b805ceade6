with speakers as (
    select
        list(distinct corpus order by corpus) as corpora,
        bool_or(synthetic) as synthetic,
        bool_or(provisional) or (select provisional from runs where run = $run) as provisional,
        count(*) as speakers,
        count(*) filter (enrolled) as gallery,
        count(*) filter (enrolled and part = 'test') as known_speakers,
        count(*) filter (not enrolled and part = 'test') as unknown_speakers
    from run_speakers
    left join corpora using (corpus)
    where run = $run and split = 0
),

cells as (
    select
        list(distinct seconds order by seconds) as seconds,
        -- The length that the verdict opens with: 4 s as in the study, else the nearest.
        arg_min(seconds, (abs(seconds - 4), seconds)) as headline,
        max(n_enroll) as n_enroll
    from run_cells
    where run = $run
)

select
    *,
    list_filter(['combined', 'strict', 'same-set', 'fixed', 'grid'], lambda r: list_contains(rules, r))[1] as rule,
    known_speakers * n_probes as known_probes,
    1 / known_probes as probe_worth,
    unknown_speakers * n_probes as unknown_probes,
    1 / unknown_probes as unknown_probe_worth,
    unknown_probe_worth > target_far and not leave_one_out as few_probes,
    (select bool_or(too_few) from open_set_summary where run = $run and rule = 'strict') as too_few,
    (select label from run_models where run = $run and is_baseline) as baseline,
    (select settings ->> 'backend' from runs where run = $run) as backend,
    (select (settings ->> 'gallery_size')::integer from runs where run = $run) as gallery_size,
    -- Runs of store format 1 were not compared by leave-one-out.
    exists (from run_breakdowns where run = $run and breakdown = 'ranking')
        or exists (from comparisons where run = $run and test = 'leave-one-out') as ranked,
    (select settings ->> 'where' from runs where run = $run) as filter
from open_set_settings
join shared_sessions using (run), speakers, cells
where run = $run
