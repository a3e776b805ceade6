"""The threshold of a run with splits for a gallery that is larger than the run's."""

import math

from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, fetch

HEADLINE = (
    "run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and split = 0"
)
RATES = ("dir", "dir_low", "dir_high", "far", "far_low", "far_high")


def point(con: Connection, size: int, key: Row, facts: Row, both: str) -> tuple[Row, str]:
    """Rule strict with its target divided by the growth: the fields of the rule, and a note.

    However alike the rivals are, k times as many let at most k times as many strangers in.
    """
    from evalstore.analytics.statistics import rate_interval

    # An enrolled speaker's impostor score is against the gallery less themselves.
    rivals = facts["gallery_size"] - 1
    [(scores, allowed, threshold)] = con.execute(
        "select len(impostor_scores) as n, impostors_allowed(n, $target), "
        f"strict_threshold(impostor_scores, $target) from development_scores where {HEADLINE}",
        key | {"target": facts["target_far"] * rivals / size},
    ).fetchall()
    if allowed < 0:
        largest = facts["target_far"] * (scores + 1) * rivals
        known = math.ceil(facts["gallery_size"] * math.sqrt(size / largest))
        raise EvalstoreError(
            f"{both} Its {scores:,} impostor scores give a threshold for at most "
            f"{max(math.floor(largest + 1e-9), rivals + 1):,}. Evaluate a corpus with about "
            f"{math.ceil(1.5 * min(known + 2, size)):,} speakers, raise --far or "
            "--probes, or give your own --threshold."
        )
    speakers = fetch(
        con,
        "select enrolled, count(*) filter (enrolled or score is not null) as probes, "
        "count(*) filter (score >= $threshold and (correct or not enrolled)) as hits "
        f"from probe_matches where {HEADLINE} and part = 'test' "
        "group by speaker_no, enrolled order by speaker_no",
        threshold=threshold,
        **key,
    )
    rates: Row = dict.fromkeys(RATES)
    growth = size / facts["gallery_size"]
    for metric, enrolled, scale in (("dir", True, 1), ("far", False, growth)):
        own = [row for row in speakers if row["enrolled"] == enrolled]
        hits, probes = [row["hits"] for row in own], [row["probes"] for row in own]
        if limits := sum(probes) and rate_interval(hits, probes, facts["resamples"], facts["seed"]):
            low, high = limits
            rates[metric] = min(1, scale * sum(hits) / sum(probes))
            rates |= {f"{metric}_low": low, f"{metric}_high": min(1, scale * high)}
    note = (
        f"{both} The threshold is raised and the FAR scaled up for that; the DIR is that among "
        f"{facts['gallery_size']:,}, and will be lower."
    )
    return rates | {"threshold": threshold}, note
