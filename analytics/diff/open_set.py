"""Two open-set runs, paired on the audio of their probes."""

import numpy as np
import pyarrow as pa

from evalstore.analytics.diff.pairing import (
    Both,
    Choice,
    Paired,
    change,
    figure,
    named,
    nothing_shared,
    pair_systems,
)
from evalstore.analytics.diff.shared_probes import Searched, dir_interval
from evalstore.analytics.open_set.coverage import headline
from evalstore.analytics.open_set.inputs import keys_of
from evalstore.analytics.open_set.leave_one_out.cell import weights
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import describe
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, registered

_METRICS = ("dir", "far", "top1", "eer", "threshold", "gallery_size")


def pair(con: Connection, runs: Both[str], choice: Choice) -> Paired:
    seconds = _length(con, runs, choice.seconds)
    facts = Both(*(fetch(con, query("diff_open_set_run"), run=run)[0] for run in runs))
    rules = _rules(facts, choice.rule)
    cells = Both(
        *(
            {"run": row["run"], "seconds": seconds, "n_enroll": row["n_enroll"], "rule": rule}
            for row, rule in zip(facts, rules, strict=True)
        )
    )
    found = Both(*(fetch(con, query("diff_open_set_systems"), **cell) for cell in cells))
    if not all(found):
        raise EvalstoreError(
            "Results with one candidate for a probe have no lead. Use --rule strict."
        )
    pairs = pair_systems(runs, found, choice.models)
    no_interval = _why_no_interval(con, runs, facts)
    figures: list[Row] = []
    for systems in pairs:
        before, after = (
            con.sql(query("diff_searches"), params=cell | {"model": row["system"]}).to_arrow_table()
            for cell, row in zip(cells, systems, strict=True)
        )
        with registered(con, "earlier", before), registered(con, "later", after):
            if systems is pairs[0]:
                counts = con.sql(query("diff_counts")).to_arrow_table()
                if not any(counts["shared"].to_pylist()):
                    raise nothing_shared(
                        runs,
                        "probe",
                        "A probe is shared where both test the same window of the same corpus, "
                        "and both as known or both as a stranger.",
                    )
                flips = con.sql(query("diff_probe_flips"), params=named(systems)).to_arrow_table()
            [shared] = fetch(con, query("diff_shared_rates"))
        limits = None if no_interval else _interval(con, facts, Both(before, after))
        figures += [
            figure(systems, name, shared.get(name, (None, None)), limits if name == "dir" else None)
            for name in _METRICS
            if rules.after or name not in ("dir", "far", "threshold")
        ]
    enrolments = change(*(row["n_enroll"] or "as listed" for row in facts))
    scope = f"{describe(seconds)}, enrolments {enrolments}, " + (
        f"rule {change(*rules)}" if rules.after else "top-1 with no rule"
    )
    return Paired(scope, figures, counts, flips, no_interval + _other_size(pairs[0]))


def _length(con: Connection, runs: Both[str], wanted: float | None) -> float:
    sql = "select distinct seconds from run_cells where run = $run order by all"
    lengths = Both(*(column(con, sql, run=run) for run in runs))
    has = [
        f"Run {run} has {', '.join(map(describe, own))}."
        for run, own in zip(runs, lengths, strict=True)
    ]
    shared = {*lengths.before} & {*lengths.after}
    if not shared:
        raise nothing_shared(runs, "length of probes", " ".join(has))
    if wanted is None:
        return headline(shared)
    if wanted not in shared:
        raise EvalstoreError(f"Give --seconds a length that both runs have. {' '.join(has)}")
    return wanted


def _rules(facts: Both[Row], wanted: str | None) -> Both[str | None]:
    """Each run's own verdict's. Where one run has no rule, neither uses one."""
    if wanted is None:
        own = Both(*(row["rule"] for row in facts))
        return own if all(own) else Both(None, None)
    for row in facts:
        if wanted not in row["rules"]:
            raise EvalstoreError(
                f"Run {row['run']} has no rule {wanted!r}. It has: "
                f"{', '.join(row['rules']) or 'none'}."
            )
    return Both(wanted, wanted)


def _why_no_interval(con: Connection, runs: Both[str], facts: Both[Row]) -> list[str]:
    if any(row["is_given"] for row in facts):
        return ["Given lists have no interval here. For one, evaluate both systems in one run."]
    if not all(row["leave_one_out"] for row in facts):
        return ["A run with splits is read in split 0. Only leave-one-out gives an interval."]
    # A few faults decide such a difference, and no resampling can tell how many others would have.
    if changed := column(con, query("diff_changed_corpora"), **runs._asdict()):
        return [
            f"Corpus {changed[0]} changed between the runs. The difference is exact for these "
            "probes, and has no interval."
        ]
    return []


def _interval(
    con: Connection, facts: Both[Row], searches: Both[pa.Table]
) -> tuple[float, float] | None:
    sql = "select (corpus, speaker) from run_speakers where run = $run order by speaker_no"
    speakers = [column(con, sql, run=row["run"]) for row in facts]
    everybody = {each: number for number, each in enumerate(sorted({*speakers[0], *speakers[1]}))}

    def searched(run: Row, own: list[tuple[str, str]], rows: pa.Table) -> Searched:
        # The match -1 of a failed probe picks the last.
        number = np.array([*(everybody[each] for each in own), -1])
        return Searched(
            rows["window_id"].to_numpy(),
            number[rows["speaker_no"].to_numpy()],
            rows["known"].to_numpy(),
            rows["correct"].to_numpy(),
            number[rows["match_no"].fill_null(-1).to_numpy()],
            rows["value"].fill_null(-np.inf).to_numpy(),
            run["target_far"],
        )

    before, after = map(searched, facts, speakers, searches)
    keys = keys_of([name for _, name in everybody])
    return dir_interval(before, after, weights(keys, facts.after["resamples"], facts.after["seed"]))


def _other_size(systems: Both[Row]) -> list[str]:
    if any(row["gallery_size"] != row["at_hand"] for row in systems):
        return [
            "Before and after are for the runs' --gallery-size. The shared figures and the flips "
            f"are for the gallery at hand ({change(*(row['at_hand'] for row in systems))})."
        ]
    return []
