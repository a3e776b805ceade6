"""A leave-one-out run's threshold and rates for a gallery of any size."""

from evalstore.analytics.open_set.leave_one_out.ladder import threshold_for
from evalstore.errors import EvalstoreError, counted
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

# Between two stored sizes, a rate is the worse of theirs, and an interval covers both.
_CAUTIOUS = {"dir": min, "dir_low": min, "dir_high": max, "far": max, "far_high": max}


def per_cent(rate: float) -> str:
    return f"{100 * rate:g}%"


def point(
    con: Connection, cell: Row, rule: str, size: int, target: float, promised: bool | None
) -> tuple[Row, list[str]]:
    """The fields of the rule, and notes on them. ``cell`` has its run, model, length and count.

    With ``promised`` None, a verdict that gives the promised threshold is followed where it can be.
    """
    rows = fetch(
        con,
        "from operating_points where run = $run and model = $model and seconds = $seconds "
        "and n_enroll = $n_enroll and rule = $rule and target_far = $target",
        rule=rule,
        target=target,
        **cell,
    )
    plain = {row["gallery_size"]: row for row in rows if not row["promised"]}
    at_hand = max(rung for rung, row in plain.items() if not row["extrapolated"])
    run, far = cell["run"], per_cent(target)
    if size > max(plain):
        raise EvalstoreError(
            f"The gallery has {size:,} speakers. Run {run} enrolled {at_hand:,}, and gives a "
            f"threshold for at most {max(plain):,}. Evaluate a corpus with more speakers, or give "
            "your own --threshold."
        )
    rungs = {max(n for n in plain if n <= size), min(n for n in plain if n >= size)}
    notes = []
    if promised is None:
        sql = "from verdicts where run = $run and seconds = $seconds and promised"
        promised = bool(column(con, sql, run=run, seconds=cell["seconds"]))
        if promised and not rungs <= {row["gallery_size"] for row in rows if row["promised"]}:
            promised = False
            notes.append(
                f"The promise in the verdict of run {run} does not extend to a FAR of {far} in "
                f"this gallery of {size:,}. The threshold meets that target only on average."
            )
    ladder = {row["gallery_size"]: row for row in rows if row["promised"] == promised}
    if not rungs <= ladder.keys():
        more = max(size - at_hand, *(plain[min(n, at_hand)]["more_speakers"] or 0 for n in rungs))
        raise EvalstoreError(
            f"Run {run} cannot promise a FAR of {far} for a gallery of {size:,}. That takes at "
            f"least {counted(more, 'more speaker')}. Evaluate a larger corpus, or "
            f"{'raise --far or ' * (size <= at_hand)}leave out --promised."
        )
    ends = [ladder[rung] for rung in rungs]
    found: Row = {
        "threshold": threshold_for({rung: ladder[rung]["threshold"] for rung in rungs}, size),
        "promised": promised,
        "run_gallery_size": at_hand,
        "extrapolated": size > at_hand,
        "supported": all(end["supported"] for end in ends),
    }
    for name, worse in _CAUTIOUS.items():
        rates = [end[name] for end in ends]
        found[name] = None if None in rates else worse(rates)
    if found["extrapolated"]:
        notes.append(
            f"The gallery has {size:,} speakers, and run {run} enrolled {at_hand:,}. The threshold "
            "and the DIR are extrapolated, and of the FAR only an upper limit is known."
        )
    if not found["supported"]:
        notes.append(
            f"Run {run} has too few speakers to place a threshold for a FAR of {far} in a gallery "
            f"of {size:,}. The FAR may be as high as {100 * found['far_high']:.3g}%."
        )
    return found, notes
