-- One row per cell and split: the scores of development speakers' probes, which are all
-- that a held-out rule may be chosen from. Failed probes are left out.
select
    run, model, seconds, n_enroll, split,
    count(*) filter (enrolled) as known_probes, -- Probes of enrolled development speakers.
    list({'score': score, 'lead': lead}) filter (correct) as correct_probes, -- Score and lead of each known probe whose best match is right.
    list_reverse_sort(
        list({'score': score, 'lead': lead}) filter (not enrolled and score is not null)
    ) as unknown, -- Score and lead of each unknown probe, highest score first.
    list_sort(list(lead) filter (score is not null)) as leads, -- The leads of all probes, in rising order.
    list_reverse_sort(
        list(case when match_no = speaker_no then runner_up_score else score end)
            filter (score is not null)
    ) as impostor_scores -- Each probe's best cosine with somebody else's centroid, highest first.
from probe_matches
where part = 'dev'
group by run, model, seconds, n_enroll, split
