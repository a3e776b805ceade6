"""What can be ingested, and handing each kind to its reader."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRowsError
from evalstore.etl.names import check_name, default_name
from evalstore.options import File, flag
from evalstore.schema import sources
from evalstore.schema.database import Database

if TYPE_CHECKING:
    from evalstore.etl.corpora.corpus import IngestSummary

# What can be ingested, and the options that each takes besides the name and the encoding.
KINDS = {
    "corpus": "layout relabel skip_bad provisional synthetic audio_root column speakers sheet",
    "trials": "enrolments utt2spk speakers column sheet",
    "scores": "trials skip_bad column sheet",
    "embeddings": "corpus ids utt2spk speakers column skip_bad provisional synthetic",
    "rttm": "column sheet",
    "uem": "",
}
_FILES = ("audio_root", "speakers", "enrolments", "utt2spk", "ids")


def ingest(
    db: Database, path: Any, kind: str, name: str | None, encoding: str | None, **given: Any
) -> object:
    """``given`` are the options of every kind."""
    options = {**_options(kind, given), "encoding": encoding}
    for each in (name, given["corpus"]):
        check_name(each)
    if kind == "corpus" and db.exists():
        # A file that is no store should be refused before hours of audio are hashed.
        with db.read():
            pass
    if isinstance(path, str | os.PathLike):
        path = Path(path).expanduser()
    elif kind != "embeddings" or name is None:
        raise EvalstoreError("Data in memory needs as_='embeddings' and a name. Or give a path.")
    # A corpus finds its own name, as it may have been given one before. Each sheet is its own.
    if name is None and (kind != "corpus" or given["sheet"]):
        name = default_name(path.resolve() if path.is_dir() else path.absolute(), given["sheet"])
    with sources.remembered():
        if kind == "corpus":
            return _corpus(db, path, name, **options)
        return _other(db, path, kind, str(name), **options)


def ingest_meetings(
    db: Database,
    audio: Sequence[File],
    *,
    reference: str,
    name: str | None,
    uem: str | None,
    labels: str | None,
    provisional: bool | None,
) -> IngestSummary:
    """A corpus of the stretches in which a set of turns has one speaker alone."""
    from evalstore.etl.corpora.corpus import store_corpus
    from evalstore.etl.corpora.segments import check
    from evalstore.etl.diarization.annotations import covering, describe
    from evalstore.etl.diarization.files import audio_files
    from evalstore.etl.diarization.meetings import list_stretches

    name = reference if name is None else name
    check_name(name)
    files = audio_files(audio)
    with db.read() as con:
        turns = covering(con, "rttm", reference, files)
        regions = {} if uem is None else covering(con, "uem", uem, files)
        if describe(con, "rttm", reference)["settings"] is not None:
            provisional = True
    checked = check(list_stretches(files, turns, regions, labels))
    if checked.bad:
        raise BadRowsError(checked.bad)
    source = Path(os.path.commonpath([file.resolve() for file in files.values()]))
    with db.write() as con:
        return store_corpus(con, source, name, checked, provisional=provisional)


def _options(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """The options of this kind, with files as paths. Another kind's is an error, not ignored."""
    if kind not in KINDS:
        raise EvalstoreError(f"Nothing is ingested as {kind!r}. Use one of: {', '.join(KINDS)}.")
    if not isinstance(given["column"] or {}, Mapping):
        raise EvalstoreError("column maps fields to headers. Write it as {'speaker': 'talker'}.")
    own = KINDS[kind].split()
    for key, value in given.items():
        unset = value is None or value is False or (isinstance(value, Mapping) and not value)
        if not unset and key not in own:
            option = flag(key)
            kinds = " or ".join(each for each in KINDS if key in KINDS[each].split())
            raise EvalstoreError(f"{option} is for --as {kinds}, not {kind}. Leave it out.")
    return {
        key: Path(given[key]).expanduser()
        if key in _FILES and isinstance(given[key], str | os.PathLike)
        else given[key]
        for key in own
    }


def _corpus(
    db: Database,
    path: Path,
    name: str | None,
    *,
    relabel: bool,
    skip_bad: bool,
    provisional: bool | None,
    synthetic: bool | None,
    audio_root: Path | None,
    **options: Any,
) -> IngestSummary:
    from evalstore.etl.corpora.corpus import corpus_name, store_corpus
    from evalstore.etl.corpora.segments import check
    from evalstore.etl.corpora.sources import Options, locate, read_source
    from evalstore.etl.erasure.incoming import without_faults
    from evalstore.etl.erasure.marks import Erased, nothing_left

    source, root = locate(path), audio_root and audio_root.resolve()
    checked = check(read_source(source, Options(audio_root=root, **options)))
    if checked.bad and db.exists():
        with db.read() as con:
            checked = without_faults(Erased(con), corpus_name(con, source, name), checked)
    if checked.bad and not checked.segments:
        raise BadRowsError(checked.bad)
    if checked.bad and not skip_bad:
        raise BadRowsError(checked.bad, "Or pass --skip-bad to record them and take the rest.")
    if checked.left_out and not checked.segments:
        raise nothing_left(source)
    if not checked.segments:
        raise EvalstoreError(f"{source} lists no segments. Add a row for each.")
    labelling = [key for key in ("layout", "column", "speakers") if options[key]]
    with db.write(create=True) as con:
        return store_corpus(
            con,
            source,
            name,
            checked,
            labelling,
            relabel=relabel,
            provisional=provisional,
            synthetic=synthetic,
        )


def _other(db: Database, path: Any, kind: str, name: str, **options: Any) -> object:
    if kind == "trials":
        from evalstore.etl.erasure.lists import admitted_trials
        from evalstore.etl.erasure.marks import Erased
        from evalstore.etl.trials.lists import store_trials
        from evalstore.etl.trials.reading import read_trials

        trials = read_trials(path, **options)
        with db.write(create=True) as con:
            if erased := Erased(con):
                trials = admitted_trials(con, erased, trials, path)
            return store_trials(con, erased.scrubbed(name), trials, erased.source(path.absolute()))
    if kind == "scores":
        from evalstore.etl.trials.scores import ingest_scores

        return ingest_scores(db, path, name, **options)
    if kind == "embeddings":
        from evalstore.etl.vectors.storing import ingest_vectors

        return ingest_vectors(db, path, name, **options)

    from evalstore.etl.diarization.annotations import ingest_annotations

    return ingest_annotations(db, path.absolute(), kind, name, **options)
