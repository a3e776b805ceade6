"""Whether a run that is called current equals a fresh one. The product's lineage has no say."""

import json
import shutil

import pytest
from machine.state import State

from evalstore import Store
from evalstore.analytics import runs
from evalstore.analytics.audit.labels import Audit
from evalstore.analytics.gate.settings import METRICS, PASSED_ON, Gate
from evalstore.analytics.kinds import settings_of
from evalstore.errors import EvalstoreError
from evalstore.schema import relations

# What a run read and what it is called, as against what it found.
_RECORDS = ("runs", "run_inputs", "run_audio", "run_corrections")
FIGURES = [table for table in relations.tables_with("run") if table not in _RECORDS]
_TURNS = {"rttms", "rttm_files", "turns", "uems", "uem_regions"}
# No run reads these. Every other table may change a result.
_UNREAD = {"source_files", "skipped_rows", "galleries", "enrolments", "corrections", "mine"}


def identity(run):
    """The same for a run under any name, in any store."""
    return json.dumps([run["settings"], run["data_stamp"]], sort_keys=True)


def figures(state, name):
    """A run's rows in each table. Audio may move, and numbers differ in their last digits."""
    found = {}
    for table in FIGURES:
        rows = [
            {key: value for key, value in row.items() if key not in ("run", "path")}
            for row in state.rows(table)
            if row["run"] == name
        ]
        if rows:
            found[table] = sorted(rows, key=_exact_part)
    return found


def _exact_part(row):
    return json.dumps(json.loads(json.dumps(row), parse_float=lambda text: round(float(text), 5)))


def _close(one, other):
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_close(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_close, one, other))
    if isinstance(one, float) and one != other:
        return other == pytest.approx(one, rel=1e-6, abs=1e-6, nan_ok=True)
    return one == other


def difference(stored, fresh):
    """The first row in which two runs' figures differ, or nothing."""
    for table in sorted(stored.keys() | fresh.keys()):
        ours, theirs = stored.get(table, []), fresh.get(table, [])
        if len(ours) != len(theirs):
            return f"{table} has {len(ours)} rows, and afresh {len(theirs)}"
        for one, other in zip(ours, theirs, strict=True):
            if not _close(one, other):
                return f"{table} has\n{one}\nand afresh\n{other}"
    return ""


class Oracle:
    """Evaluates a run again on a copy, once for each state of all that it could have read."""

    def __init__(self):
        self._agreed, self._stripped, self._expected = set(), set(), {}

    def lose_vectors(self, state):
        """A copy made with --no-embeddings keeps its runs current, but cannot make them again."""
        self._stripped |= {identity(run) for run in state.rows("runs")}

    def trust(self, state, run):
        """Take a run that has just been made as its own fresh one."""
        self._agreed.add(_key(state, run))

    def start_over(self, path, state):
        """From now on, hold the current runs to what they give afresh at this moment.

        This is for an anonymized copy, whose names draw other resamples, and for the runs of an
        earlier release, whose intervals were made in another way.
        """
        due = [run for run in state.rows("runs") if run["run"] in state.current]
        for run, fresh in _afresh(path, state, due):
            self._expected[identity(run)] = None if isinstance(fresh, Exception) else fresh
            self.trust(state, run)

    def check(self, path, state):
        due = [
            run
            for run in state.rows("runs")
            if run["run"] in state.current and _key(state, run) not in self._agreed
        ]
        for run, fresh in _afresh(path, state, due):
            name = run["run"]
            expected = self._expected.get(identity(run), figures(state, name))
            stripped = identity(run) in self._stripped
            if isinstance(fresh, Exception):
                assert stripped or expected is None, f"{name} is current, but afresh: {fresh}"
            elif expected is not None:
                fault = difference(*_comparable(expected, fresh, stripped))
                assert not fault, f"{name} is current, but {fault}"
            self.trust(state, run)


def _comparable(stored, fresh, stripped):
    """A condition that came later is no setting of the run, so its figures are left out."""
    stored, fresh, table = dict(stored), dict(fresh), "robustness_results"
    shared = {row["condition"] for row in stored.get(table, ())}
    if stripped:
        shared &= {row["condition"] for row in fresh.get(table, ())}
        for each in (stored, fresh):
            each["run_backends"] = each["run_cohorts"] = []
    for each in (stored, fresh):
        each[table] = [row for row in each.get(table, ()) if row["condition"] in shared]
    return stored, fresh


def _key(state, run):
    """All rows but those of runs, of other models and lists, and of turns or of all else."""
    of_turns = "diarization" in (run["kind"], METRICS.get(run["protocol"]))
    settings = json.dumps(run["settings"], ensure_ascii=False)
    others = tuple(
        f'{{"{column}":"{name}"'
        for table, column in (("models", "model"), ("trial_lists", "trial_list"))
        for name in state.values(table, column)
        if f'"{name.partition("@")[0]}' not in settings
    )
    rows = (
        row
        for table, rows in state.tables.items()
        if table not in (*FIGURES, *_RECORDS, *_UNREAD) and (table in _TURNS) == of_turns
        for row in rows
        if not row.startswith(others)
    )
    return identity(run), hash(tuple(rows))


def _afresh(path, state, due):
    """Each run with its new figures, or with the error that refuses it."""
    copy, groups, found = Store("fresh.duckdb"), {}, []
    for run in due:
        groups.setdefault(_later_checkpoints(state, run) + _later_corpora(state, run), []).append(
            run
        )
    for later, group in groups.items():
        shutil.copy(path, copy.path)
        for kind, name in later:
            copy.drop(kind, name, with_runs=True)
        refused = {}
        for number, run in enumerate(group):
            try:
                runs.make(copy.db, _settings(_as_asked(state, run)), f"fresh-{number}")
            except EvalstoreError as error:
                refused[number] = error
        made = State(copy.path, FIGURES)
        found += [(r, refused.get(n) or figures(made, f"fresh-{n}")) for n, r in enumerate(group)]
    return found


def _later_checkpoints(state, run):
    """A run's settings list those of a series that it read, and no option can name just those."""
    read = run["settings"].get("checkpoints")
    every = state.values("models", "model") if read else ()
    return tuple(("model", model) for model in every if "@" in model and model not in read)


def _later_corpora(state, run):
    """Scores are evaluated alone where no corpus has their ids, and no option asks for that."""
    read = state.values("run_inputs", "corpus", run=run["run"])
    alone = run["settings"].get("measured", run["settings"]).get("trials") and not any(read)
    return tuple(("corpus", name) for name in state.values("corpora", "corpus")) if alone else ()


def _as_asked(state, run):
    """With a series in the place of its chosen checkpoint, and the corpora that it trained on."""
    settings = dict(run["settings"])
    if settings.get("checkpoints"):
        for key in settings.keys() & {"models", "systems"}:
            settings[key] = settings[key] and [name.partition("@")[0] for name in settings[key]]
        if settings.get("baseline"):
            settings["baseline"] = settings["baseline"].partition("@")[0]
        settings["checkpoints"] = []
    if "train" in settings and not settings["train"]:
        read = state.values("run_inputs", "corpus", run=run["run"], role="training")
        settings["train"] = read or settings["train"]
    return run | {"settings": settings}


def _settings(run):
    row = run | {"settings": json.dumps(run["settings"])}
    if run["kind"] != "gate":
        return (Audit if run["kind"] == "audit" else settings_of(run["kind"])).of_run(row)
    # A gate keeps the settings of the kind that measures it, and is given that kind's options.
    kind, measured = METRICS[run["protocol"]], run["settings"]["measured"]
    options = {
        option: measured[key]
        for option, (key, *_) in settings_of(kind).options().items()
        if option in PASSED_ON[kind] and measured[key] not in (None, [])
    }
    return Gate.of_run(row | {"settings": json.dumps(run["settings"] | {"measured": options})})
