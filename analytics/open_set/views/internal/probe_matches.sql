-- One row per search: a probe's best two matches in a split's gallery, with speakers as numbers.
-- Under leave-one-out every probe is searched as a stranger, without its own centroid, and that of
-- an enrolled speaker also as known. top_matches has the names.
with galleries as (
    select run, split, string_agg(enrolled::integer, '' order by speaker_no)::bit as members
    from run_speakers
    semi join (from open_set_settings where not leave_one_out) using (run)
    anti join given_runs using (run)
    group by run, split
),

in_splits as (
    select
        run, model, seconds, n_enroll, split, window_id, speaker_no, part, enrolled, candidates, scores,
        list_filter(candidates, lambda c: get_bit(members, c) = 1) as in_gallery,
        false as leads_by_rival
    from probe_scores
    join (select run, split, speaker_no, part, enrolled from run_speakers) using (run, speaker_no)
    join galleries using (run, split)
),

roles as (
    select distinct run, seconds, speaker_no, role = 'enroll' as enrolled
    from run_windows
    semi join (from open_set_settings where leave_one_out) using (run)
),

searches as (
    from in_splits
    union all
    select
        run, model, seconds, n_enroll, 0, window_id, speaker_no, 'test', enrolled, candidates, scores,
        list_filter(candidates, lambda c: enrolled or c <> speaker_no),
        true
    from probe_scores
    join roles using (run, seconds, speaker_no)
    union all
    select
        run, model, seconds, n_enroll, 0, window_id, speaker_no, part, enrolled, candidates, scores,
        candidates, true
    from probe_scores
    semi join given_runs using (run)
    join (select run, speaker_no, part, enrolled from run_speakers) using (run, speaker_no)
)

select
    run, model, seconds, n_enroll,
    split, -- One dealing of speakers into roles. Split 0 is the headline.
    window_id, speaker_no,
    part, -- dev speakers choose the rule, and test speakers measure it. Under leave-one-out all are test.
    enrolled, -- True where the probe is searched as known, and false as a stranger.
    in_gallery[1] as match_no, -- The speaker_no of the closest centroid.
    in_gallery[2] as runner_up_no, -- The speaker_no of the second closest.
    scores[list_position(candidates, match_no)] as score, -- The highest cosine, or score of the run's back end; null for a failed probe.
    coalesce(
        scores[list_position(candidates, runner_up_no)],
        case when leads_by_rival then score when score < -1 then score - 1 else -1 end
    ) as runner_up_score, -- The second highest score. With no second it is the score under leave-one-out and on given lists, and else -1, or 1 below a score under that.
    score - runner_up_score as lead, -- The score less the second highest.
    coalesce(match_no = speaker_no and (lead > 0 or runner_up_no is null), false) as correct -- True where the probe's own speaker is first, with no tie.
from searches
