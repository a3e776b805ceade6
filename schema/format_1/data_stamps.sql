-- One row per kind of run: format 1's hash of the store. A run was current while it had that hash.
with readers as (
    -- Windows that no plan holds, such as whole utterances of a trial list, concern no open-set
    -- run, and degraded ones concern no other kind.
    select window_id, ['audit', 'verification'] as kinds
    from windows anti join planned_windows using (window_id)
    union all
    select window_id, ['open-set'] as kinds from degraded_windows
),

parts as (
    select ['open-set'] as kinds, concat_ws('|', corpus, speaker, role, position, window_id) as part
    from planned_windows
    union all
    select
        case when corpus in (select corpus from plans) then ['open-set'] else [] end
            || ['audit', 'verification'],
        concat_ws(
            '|', corpus, provisional::varchar, name, speaker, session, language,
            list_sort(map_entries(attributes))::varchar
        )
    from segments
    join corpora using (corpus)
    union all
    select
        coalesce(kinds, ['open-set', 'audit', 'verification']),
        concat_ws('|', model, fingerprint, failed, count(*), bit_xor(window_id))
    from embedding_attempts
    join models using (model)
    left join readers using (window_id)
    group by model, fingerprint, failed, kinds
    union all
    select ['verification'], concat_ws('|', trial_list, trials_sha256, labels_sha256) from trial_lists
    union all
    select ['verification'], concat_ws('|', trial_list, score_set, scores_sha256) from score_sets
)

select
    kind,
    md5(sum(md5_number_lower(part))::varchar) as data_stamp
from (select unnest(kinds) as kind, part from parts)
group by kind
