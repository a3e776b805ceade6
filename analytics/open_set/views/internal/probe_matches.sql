-- One row per probe, cell and split: its best two matches in that split's gallery, with
-- speakers as numbers. top_matches has their names.
with galleries as (
    select run, split, string_agg(enrolled::integer, '' order by speaker_no)::bit as members
    from run_speakers
    group by run, split
),

ranked as (
    select
        *,
        list_filter(candidates, lambda c: get_bit(members, c) = 1) as in_gallery
    from probe_scores
    join (select run, split, speaker_no, part, enrolled from run_speakers) using (run, speaker_no)
    join galleries using (run, split)
)

select
    run, model, seconds, n_enroll, split, window_id, speaker_no, part, enrolled,
    in_gallery[1] as match_no, -- The speaker_no of the closest centroid.
    in_gallery[2] as runner_up_no, -- The speaker_no of the second closest.
    scores[list_position(candidates, match_no)] as score, -- The highest cosine, or score of the run's back end; null for a failed probe.
    coalesce(
        scores[list_position(candidates, runner_up_no)], case when score < -1 then score - 1 else -1 end
    ) as runner_up_score, -- The second highest score. With no second it is -1, or 1 below a score under that.
    score - runner_up_score as lead, -- The score less the second highest.
    coalesce(match_no = speaker_no and lead > 0, false) as correct -- True where the probe's own speaker is first, with no tie.
from ranked
