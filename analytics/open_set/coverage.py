"""Filling in what a protocol leaves open (corpora, models, lengths, counts) from the store."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE
from evalstore.etl.plans import N_PROBES
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import known, require
from evalstore.schema.rows import Row, column, fetch
from evalstore.schema.series import expanded, grouped

_DEFAULT_ENROLL = (1, 2, 4)
_STUDY_BASELINE = "titanet"


def resolve(con: Connection, protocol: Protocol) -> tuple[Protocol, list[str]]:
    """The protocol with its open settings filled in, and notes on what was left out."""
    notes: list[str] = []
    if protocol.train and not protocol.corpus:
        planned = column(con, "select distinct corpus from plans")
        protocol = replace(protocol, corpus=tuple(set(planned) - set(protocol.train)) or None)
    corpora = _corpora(con, protocol.corpus, notes)
    coverage = fetch(con, query("coverage").replace("{plan}", protocol.plan), corpora=corpora)
    models = _models(con, protocol.models, coverage, notes)
    if not protocol.models and not protocol.seconds:
        models = _largest_group(models, coverage, notes)
    coverage = [row for row in coverage if row["model"] in models]
    if protocol.enroll_seconds is not None:
        _lengths([protocol.enroll_seconds], coverage, notes)
        if not protocol.seconds:
            coverage = [r for r in coverage if r["seconds"] != protocol.enroll_seconds] or coverage
    seconds = _lengths(protocol.seconds, coverage, notes)
    enroll, probes = _counts(con, protocol, corpora, seconds)
    baseline = protocol.baseline or (_STUDY_BASELINE if _STUDY_BASELINE in models else models[0])
    if not set(expanded([baseline], models)) <= set(models):
        raise EvalstoreError(f"The baseline {baseline!r} is not in the run: {', '.join(models)}.")
    filled = replace(
        protocol,
        corpus=tuple(corpora),
        models=tuple(models),
        seconds=tuple(seconds),
        enroll=enroll,
        probes=probes,
        baseline=baseline,
        checkpoints=grouped(models, [*(protocol.models or ()), protocol.baseline]),
    )
    return filled, notes


def has_grown(con: Connection, asked: Protocol, run: str, made: Protocol) -> bool:
    """Whether the store now offers the protocol other corpora, models, lengths or conditions."""
    if not column(con, "select 1 from embeddings limit 1"):
        return False
    now, _ = resolve(con, asked)
    models = [set(each.models or ()) - set(made.checkpoints) for each in (now, made)]
    if (now.corpus, models[0], now.seconds) != (made.corpus, models[1], made.seconds):
        return True
    if not column(con, "from conditions"):
        return False
    from evalstore.analytics.open_set.robustness import embedded_conditions

    windows = con.sql("from run_windows where run = ?", params=[run]).to_arrow_table()
    sql = "select distinct condition, seconds from robustness_results where run = ?"
    measured = set(con.execute(sql, [run]).fetchall())
    notes: list[str] = []
    offered = list(embedded_conditions(con, made, windows, notes))
    for note in notes:
        log.info("%s", note)
    return any((name, s) not in measured for name, lengths, _ in offered for s in lengths)


def headline(lengths: Iterable[float]) -> float:
    """The length that a verdict opens with: 4 s as in the study, else the nearest."""
    return min(lengths, key=lambda seconds: (abs(seconds - 4), seconds))


def option(lengths: Sequence[float]) -> str:
    """Lengths as they are typed after --seconds."""
    return ",".join("whole" if length == WHOLE else f"{length:g}" for length in lengths)


def _corpora(con: Connection, wanted: Sequence[str] | None, notes: list[str]) -> list[str]:
    stored = require(con, "corpus", wanted or ())
    planned = set(column(con, "select corpus from plans"))
    chosen = [name for name in stored if name in (wanted or planned)]
    if not chosen or not planned.issuperset(chosen):
        which = "".join(f" --corpus {name}" for name in chosen if name not in planned)
        raise EvalstoreError(f"Nothing is embedded yet. Run `evalstore embed MODEL{which}` first.")
    if not wanted:
        notes += [
            f"Corpus {c} is left out: it has no embeddings." for c in stored if c not in chosen
        ]
    for shared in fetch(con, query("shared_audio"), corpora=chosen):
        raise EvalstoreError(
            f"Corpora {shared['corpora'][0]} and {shared['corpora'][1]} hold the same audio "
            f"({shared['path']}), so one person would count as two. Choose one with "
            "`evalstore evaluate open-set --corpus NAME`, or drop the other."
        )
    return chosen


def _models(
    con: Connection, wanted: Sequence[str] | None, coverage: list[Row], notes: list[str]
) -> list[str]:
    wanted = expanded(wanted or (), known(con, "model"))
    stored = require(con, "model", wanted)
    if wanted:
        return [model for model in stored if model in wanted]
    started = {row["model"] for row in coverage if row["missing"] < row["planned"]}
    if not started and stored:
        raise EvalstoreError(
            "The store has no vectors for this audio. Run `evalstore embed MODEL`, or if it is a "
            "copy made with --no-embeddings, ask for one that has them."
        )
    if not started:
        raise EvalstoreError("Nothing is embedded yet. Run `evalstore embed MODEL` first.")
    notes += [
        f"Model {m} is left out: it has no vectors for this audio."
        for m in stored
        if m not in started
    ]
    return [model for model in stored if model in started]


def _largest_group(models: list[str], coverage: list[Row], notes: list[str]) -> list[str]:
    """The most models that share a length, provided that each is complete at some length.

    Imported vectors, which are of whole segments, share none with a model embedded at 2 s.
    """
    complete: dict[float, list[str]] = {}
    for row in coverage:
        if row["model"] in models and not row["missing"]:
            complete.setdefault(row["seconds"], []).append(row["model"])
    if {model for group in complete.values() for model in group} != set(models):
        return models
    best = min(complete, key=lambda length: (-len(complete[length]), length == WHOLE, length))
    if others := [model for model in models if model not in complete[best]]:
        notes.append(
            f"Left out for having no vectors at --seconds {option([best])}: {', '.join(others)}. "
            f"Evaluate them with --models {','.join(others)}, or embed all models at one length."
        )
    return [model for model in models if model not in others]


def _lengths(wanted: Sequence[float] | None, coverage: list[Row], notes: list[str]) -> list[float]:
    planned = sorted({row["seconds"] for row in coverage})
    models = list(dict.fromkeys(row["model"] for row in coverage))
    gaps = [row for row in coverage if row["missing"]]

    def remedy(lengths: Sequence[float]) -> str:
        behind = {row["model"] for row in gaps if row["seconds"] in lengths}
        names = [m for m in models if m in behind or not set(lengths) <= set(planned)]
        return f"`evalstore embed {' '.join(names) or 'MODEL'} --seconds {option(lengths)}`"

    ready = [length for length in planned if all(row["seconds"] != length for row in gaps)]
    lacking = [length for length in wanted or planned if length not in ready]
    if not wanted and ready:
        # A run has the same counts at all lengths, and whole segments are fewer.
        if WHOLE in ready and len(ready) > 1:
            ready.remove(WHOLE)
            notes.append("Whole segments are left out. Evaluate them with --seconds whole.")
        if lacking:
            notes.append(
                f"--seconds {option(lacking)} is left out, as not every model has it. "
                f"Add it with {remedy(lacking)}."
            )
        return ready
    if lacking:
        counts = "".join(
            f"{row['model']} lacks {row['missing']:,} of {row['planned']:,} windows at --seconds "
            f"{option([row['seconds']])}. "
            for row in gaps
            if row["seconds"] in lacking
        )
        raise EvalstoreError(
            f"{counts or f'Nothing is embedded at --seconds {option(lacking)}. '}"
            f"Run {remedy(lacking)}, or narrow the run with --models, --corpus or --seconds."
        )
    return list(wanted or ())


def _counts(
    con: Connection, protocol: Protocol, corpora: list[str], seconds: list[float]
) -> tuple[tuple[int, ...], int]:
    [plan] = fetch(
        con,
        "select min(n_enroll) filter (seconds in $enrolments) as enroll, "
        "min(if($most, coalesce(chosen_probes, $usual), n_probes)) filter (seconds in $seconds) "
        "as probes from plans where corpus in $corpora",
        corpora=corpora,
        seconds=seconds,
        enrolments=seconds if protocol.enroll_seconds is None else [protocol.enroll_seconds],
        most=protocol.leave_one_out,
        usual=N_PROBES,
    )
    usual = sorted({n for n in _DEFAULT_ENROLL if n < plan["enroll"]} | {plan["enroll"]})
    enroll, probes = protocol.enroll or tuple(usual), protocol.probes or plan["probes"]
    if max(enroll) > plan["enroll"] or probes > plan["probes"]:
        raise EvalstoreError(
            f"The run needs {max(enroll)} enrolment and {probes} probe windows per speaker, and "
            f"{plan['enroll']} and {plan['probes']} are embedded. Ask for fewer, or run `evalstore "
            f"embed MODEL --enroll {max(*enroll, plan['enroll'])} "
            f"--probes {max(probes, plan['probes'])}`."
        )
    return enroll, probes
