-- One row per protocol: of its current runs, or of its others, the newest that narrows the store least.
with systems as (
    select run, count(*) as systems
    from run_inputs
    where input in ('model', 'scores', 'rttm')
    group by run
),

candidates as (
    select
        run, kind, protocol, settings, filled_in, created_at, systems, leave_one_out,
        coalesce(leave_one_out or held_out, false) as has_verdict,
        (settings ->> 'where') is not null as filtered,
        not list_has_any(filled_in, ['models', 'systems']) as chose_models,
        kind = 'open-set' and not list_contains(filled_in, 'corpus') as chose_corpora,
        kind = 'open-set' and not list_contains(filled_in, 'seconds') as chose_lengths,
        min(created_at) over (partition by kind, protocol) as first_made
    from runs
    left join open_set_settings using (run)
    left join systems using (run)
    where kind <> 'gate' and (run in (select run from current_runs)) = $current
)

select run, settings, filled_in, kind
from candidates
qualify row_number() over (
    partition by kind, protocol
    order by filtered, chose_models, chose_corpora, chose_lengths, systems desc, created_at desc
) = 1
order by
    kind = 'audit', not has_verdict, has_verdict and filtered, has_verdict and chose_models,
    leave_one_out is not true, first_made
