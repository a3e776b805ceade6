"""Galleries in the store. Callers hold the transaction."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TypeVar

import pyarrow as pa

from evalstore.errors import EvalstoreError, not_found
from evalstore.etl.erasure.marks import Erased
from evalstore.etl.lengths import describe, parse_seconds
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, insert

_Choice = TypeVar("_Choice")

DEFAULT = "default"
IDENTITY = ("model", "fingerprint", "weights_sha256", "frontend", "precision", "check_vector")


def galleries(con: Connection) -> dict[str, Row]:
    """Each gallery's row. Its checkpoint may have moved since, which ``embed`` records."""
    rows = fetch(
        con,
        "select g.* replace (coalesce(m.spec, g.spec) as spec) from galleries as g "
        "left join models as m using (model, fingerprint) order by gallery",
    )
    return {row["gallery"]: row for row in rows}


def fitting(con: Connection, name: str | None, model: str | None, seconds: object) -> list[Row]:
    """The gallery of that name, or all that fit the model and the length: at least one."""
    known = galleries(con)
    if not known:
        raise EvalstoreError("Nobody is enrolled. Begin with `evalstore enroll NAME AUDIO...`.")
    if name is not None and name not in known:
        raise not_found("gallery", name, known)
    rows = list(known.values()) if name is None else [known[name]]
    fit = [row for row in rows if not _misfit(row, model, seconds)]
    return fit or [require_fit(rows[0], model, seconds)]


def choose(con: Connection, name: str | None, model: str | None, seconds: object) -> Row:
    """The only gallery that fits."""
    rows = fitting(con, name, model, seconds)
    if len(rows) > 1:
        names = ", ".join(row["gallery"] for row in rows)
        raise EvalstoreError(f"There are several galleries. Choose one with --gallery: {names}.")
    return rows[0]


def require_fit(gallery: Row, model: str | None, seconds: object) -> Row:
    if misfit := _misfit(gallery, model, seconds):
        raise EvalstoreError(
            f"Gallery {gallery['gallery']!r} holds vectors of {gallery['model']} at "
            f"{describe(gallery['seconds'])}, which do not compare with those {misfit}. "
            "Enrol the speakers in another --gallery for that."
        )
    return gallery


def _misfit(gallery: Row, model: str | None, seconds: object) -> str | None:
    if model is not None and model != gallery["model"]:
        return f"of {model}"
    if seconds is not None and one_length(seconds) != gallery["seconds"]:
        return f"at {describe(one_length(seconds))}"
    return None


def one_length(seconds: object) -> float:
    length, *others = parse_seconds([seconds] if isinstance(seconds, float) else str(seconds))
    if others:
        raise EvalstoreError(f"--seconds {seconds}: a gallery has one window length. Choose one.")
    return length


def only(option: str, choices: Sequence[_Choice]) -> _Choice:
    """What an option that was left out must mean."""
    if len(choices) == 1:
        return choices[0]
    shown = [f"{each:g}" if isinstance(each, float) else str(each) for each in choices]
    listed = ", ".join("whole" if each == "0" else each for each in shown)
    raise EvalstoreError(
        f"Give {option}" + (f", as there is a choice: {listed}." if shown else ".")
    )


def window_counts(con: Connection, gallery: Row) -> dict[str, int]:
    """Each enrolled speaker's windows, in order of name."""
    sql = "select speaker, count(*) from enrolments where gallery = ? group by all order by all"
    return dict(con.execute(sql, [gallery["gallery"]]).fetchall())


def add(con: Connection, gallery: Row, speaker: str, clips: list[list[Row]]) -> list[Row]:
    """Enrol each clip's windows, less those that the speaker has. Gives a row per clip."""
    key = {"gallery": gallery["gallery"], "speaker": speaker}
    if erased := Erased(con):
        _refuse_erased(erased, speaker, clips)
        clips = [[w | {"clip": erased.scrubbed(w["clip"])} for w in windows] for windows in clips]
    if (known := galleries(con).get(gallery["gallery"])) is None:
        insert(con, "galleries", pa.Table.from_pylist([gallery]))
    elif any(known[name] != gallery[name] for name in ("model", "fingerprint", "seconds")):
        raise EvalstoreError(f"Gallery {key['gallery']!r} was replaced meanwhile. Enrol again.")
    else:
        con.execute(
            "update galleries set spec = coalesce(?, spec) where gallery = ?",
            [gallery["spec"], gallery["gallery"]],
        )
    own = fetch(
        con,
        "select samples_sha256, clip_no from enrolments "
        "where gallery = $gallery and speaker = $speaker",
        **key,
    )
    seen = {row["samples_sha256"]: row["clip_no"] for row in own}
    summary, rows = [], []
    for windows in clips:
        clip_no = max(seen.values(), default=0) + 1
        new = {w["samples_sha256"]: w for w in windows if w["samples_sha256"] not in seen}
        seen |= dict.fromkeys(new, clip_no)
        constants = key | {"model": gallery["model"], "clip_no": clip_no}
        rows += [w | constants | {"place": i} for i, w in enumerate(new.values(), 1)]
        holder = clip_no if new else seen[windows[0]["samples_sha256"]]
        summary.append({"clip": windows[0]["clip"], "clip_no": holder, "windows": len(new)})
    if rows:
        insert(con, "enrolments", pa.Table.from_pylist(rows))
    return summary


def _refuse_erased(erased: Erased, speaker: str, clips: list[list[Row]]) -> None:
    erased.refuse(speaker)
    for windows in clips:
        file, hashes = windows[0]["clip"], [w["samples_sha256"] for w in windows]
        if any(map(erased.audio, [*hashes, windows[0]["audio_sha256"]])):
            raise EvalstoreError(
                f"{file} has the voice of an erased speaker, so nothing was enrolled. Leave it "
                "out, or let that person in again with `evalstore readmit`."
            )


def namesakes(con: Connection, gallery: str, speaker: str) -> list[str]:
    """Other speakers who were enrolled with some of the very same audio."""
    return column(
        con,
        "select distinct other.speaker from enrolments as own "
        "join enrolments as other using (gallery, samples_sha256) "
        "where gallery = $gallery and own.speaker = $speaker and other.speaker <> $speaker "
        "order by all",
        gallery=gallery,
        speaker=speaker,
    )


def remove(con: Connection, gallery: str, speaker: str) -> int:
    """Delete a speaker's windows and count them. A gallery goes with its last speaker."""
    sql = "delete from enrolments where gallery = $gallery and speaker = $speaker"
    [count] = column(con, sql, gallery=gallery, speaker=speaker)
    con.execute("delete from galleries where gallery not in (select gallery from enrolments)")
    return int(count)


def not_enrolled(gallery: str, speaker: str, names: Sequence[str]) -> EvalstoreError:
    closest = ", ".join(get_close_matches(speaker, names, 5, 0))
    return EvalstoreError(
        f"Gallery {gallery!r} has nobody named {speaker!r}. The closest are: {closest}."
    )
