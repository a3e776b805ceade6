"""A gallery and a probe list, as VoxBlink2, bob and MCE 2018 publish them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.faults import some
from evalstore.etl.identification.rows import Rows, read_rows
from evalstore.progress import log

# Labels that say of a probe only that its speaker is not enrolled.
_NOBODY = {"unknown", "unk", "background", "stranger", "impostor", "imposter", "none", "-1"}
_PAIR = ("utterance", "speaker")
_GALLERY_LAYOUTS = {2: _PAIR, 1: ("speaker",), 3: ("utterance", "model", "speaker")}
_MCE_ID = re.compile(r"[^_\s]+_\d+")


@dataclass(frozen=True)
class SearchList:
    """A probe is known where its speaker is in the gallery. A stranger's may be None."""

    gallery: dict[str, list[str]]  # Each enrolled speaker's utterances.
    probes: dict[str, str | None]

    @property
    def enrolments(self) -> list[str]:
        return [utterance for own in self.gallery.values() for utterance in own]


def read_lists(
    gallery: Path, probes: Path, encoding: str | None, stored: Callable[[], list[list[str]]]
) -> SearchList:
    """``stored`` gives each corpus's ids, for a gallery that says only how its own begin."""
    rows = read_rows(gallery, encoding, "speaker")
    if "train_id" in rows.header:
        found = _mce(rows, read_rows(probes, encoding, "utterance"), stored())
    else:
        enrolled = _gallery(rows)
        found = SearchList(enrolled, _probes(read_rows(probes, encoding, *_PAIR), enrolled))
    if both := sorted(found.probes.keys() & set(found.enrolments)):
        raise EvalstoreError(
            f"{gallery} and {probes} both list {some(both, 'utterance')}, which would be searched "
            "against itself. Remove it from one of them."
        )
    known = sum(speaker in found.gallery for speaker in found.probes.values())
    if not known:
        raise EvalstoreError(
            f"No probe of {probes} has a speaker of {gallery}, such as "
            f"{next(iter(found.gallery))!r}. Write `utterance speaker` on each line of both, "
            "with the same labels."
        )
    if known == len(found.probes):
        raise EvalstoreError(
            f"Every probe of {probes} is of a speaker in {gallery}, and a threshold is set on "
            "those who are not. Add probes of unknown speakers."
        )
    return found


def _labelled(rows: Rows, fields: Mapping[str, list[str]]) -> dict[str, str]:
    """Each utterance's speaker."""
    pairs = list(zip(fields["utterance"], fields["speaker"], strict=True))
    found = dict(reversed(pairs))
    rows.refuse(
        {
            row: f"{utterance} is also listed for speaker {found[utterance]}"
            for row, (utterance, speaker) in enumerate(pairs)
            if found[utterance] != speaker
        },
        "Write `utterance speaker`, in that order, with one speaker for each utterance.",
    )
    if repeats := len(pairs) - len(found):
        log.warning("%s repeats %s. Each counts once.", rows.path, counted(repeats, "line"))
    return dict(sorted(found.items()))


def _gallery(rows: Rows) -> dict[str, list[str]]:
    fields = rows.fields(_GALLERY_LAYOUTS)
    speakers = fields["speaker"]
    rows.refuse(
        {r: f"{s!r} stands for nobody" for r, s in enumerate(speakers) if s.lower() in _NOBODY},
        "A gallery lists enrolled speakers only. Remove these lines, or give the speaker a name.",
    )
    models = set(zip(fields.get("model", speakers), speakers, strict=True))
    if not len(models) == len(set(speakers)) == len({model for model, _ in models}):
        raise EvalstoreError(
            f"{rows.path} is read as `utterance model speaker`, and its models and speakers are "
            "not one to one. A speaker has one centroid here, so write `utterance speaker`."
        )
    gallery: dict[str, list[str]] = {speaker: [] for speaker in sorted(set(speakers))}
    if "utterance" in fields:
        for utterance, speaker in _labelled(rows, fields).items():
            gallery[speaker].append(utterance)
    return gallery


def _probes(rows: Rows, gallery: Mapping[str, list[str]]) -> dict[str, str | None]:
    fields = rows.fields({2: _PAIR})
    spellings = {_loosely(speaker): speaker for speaker in gallery}
    rows.refuse(
        {
            row: f"the gallery has no speaker {speaker!r}, but has {spellings[_loosely(speaker)]!r}"
            for row, speaker in enumerate(fields["speaker"])
            if speaker not in gallery and _loosely(speaker) in spellings
        },
        "Spell a speaker alike in both files, or give a stranger a label that differs more.",
    )
    labels = _labelled(rows, fields)
    known = {probe: speaker for probe, speaker in labels.items() if speaker in gallery}
    strangers = {probe: speaker for probe, speaker in labels.items() if speaker not in gallery}
    names = set(strangers.values())
    # VoxBlink2 gives all strangers one number, which follows the gallery's last.
    if len(names) > 1 and not any(name.lower() in _NOBODY for name in names):
        return {**labels}
    return {**labels, **dict.fromkeys(strangers), **_from_ids(known, strangers, gallery)}


def _loosely(label: str) -> str:
    """What a spreadsheet or a typist leaves of a label."""
    return "".join(filter(str.isprintable, label)).casefold().removesuffix(".0").lstrip("0")


def _from_ids(
    known: Mapping[str, str], strangers: Iterable[str], gallery: Iterable[str]
) -> dict[str, str]:
    """The speakers that strangers' ids begin with, if the known probes' ids bear that out."""
    for speaker_of in (lambda key: key.split("/")[0], keys.first_part, _code):
        pairs = {(speaker_of(probe), speaker) for probe, speaker in known.items()}
        starts = {start for start, _ in pairs}
        found = {probe: speaker_of(probe) for probe in strangers}
        names = set(found.values())
        if (
            len(pairs) == len(starts) == len(set(known.values()))
            and len(names) > 1
            and len(starts) + len(names) < len(known) + len(found)
            and names.isdisjoint({*starts, *gallery})
        ):
            return found
    return {}


def _mce(matching: Rows, key: Rows, corpora: Iterable[list[str]]) -> SearchList:
    """An id begins with its speaker's code, and ``matching`` has each speaker's code in each set.

    Codes recur between sets, and between the blacklist and the background. So only the key says
    who is known, and only a corpus of nothing but the training blacklist is enrolled.
    """
    speakers = matching.fields({1: ("speaker",)})["speaker"]
    sets = {
        name: {row[at].split("_")[-1]: s for row, s in zip(matching.cells, speakers, strict=True)}
        for at, name in enumerate(matching.header)
        if name.endswith("_id")
    }
    trained, gallery = sets.pop("train_id"), {speaker: list[str]() for speaker in sorted(speakers)}
    fitting = (ids for ids in corpora if set(map(_code, ids)) == trained.keys())
    for utterance in sorted(next(fitting, [])):
        gallery[trained[_code(utterance)]].append(utterance)

    remedy = "Give MCE 2018's key, with `id,blacklist` or `id,background` on each line."
    said = {row: (cells[0], "".join(cells[1:2]).lower()) for row, cells in enumerate(key.cells)}
    if not _MCE_ID.fullmatch(said[0][0]):
        del said[0]
    faults = {r: "is no id and class" for r, (i, c) in said.items() if not (c and _MCE_ID.match(i))}
    key.refuse(faults, remedy)
    strangers = {probe: _code(probe) for probe, kind in said.values() if kind == "background"}
    if not strangers:
        raise EvalstoreError(f"{key.path} marks no probe as background. {remedy}")
    known = {probe for probe, _ in said.values()} - strangers.keys()
    for codes in sets.values():
        if codes.keys() >= set(map(_code, known)):
            probes = strangers | {probe: codes[_code(probe)] for probe in known}
            return SearchList(gallery, dict(sorted(probes.items())))
    raise EvalstoreError(
        f"No column of {matching.path} has the codes of all blacklist probes of {key.path}. "
        "Give the bl_matching file that has that set."
    )


def _code(utterance: str) -> str:
    return utterance.split("_")[0]
