"""The files around the store, and what happens to them behind its back.

Every path is relative to the working folder. A person's name and the ids of their clips are words
that stand nowhere else, so a search for them finds only that person.
"""

import csv
import hashlib
import shutil
from itertools import combinations
from pathlib import Path

import checkpoints
import numpy as np
import sharing_support
import soundfile

from evalstore.etl.voices import RATE, write_corpus

SPEAKERS = [*sharing_support.SPEAKERS, "Peregrina"]
PEOPLE = {"ward": SPEAKERS[:8], "yard": SPEAKERS[8:]}
COLUMNS = ["id", "path", "speaker", "session", "gender", "room"]
CLIPS_EACH = 4


def clip_id(person, which):
    """Clips 0 to 3 are listed and 4 is to come. A gallery gets `door`, and `lost` has no file."""
    return "take" + hashlib.sha256(f"{person} {which}".encode()).hexdigest()[:8]


def clips():
    return [clip_id(person, n) for person in PEOPLE["ward"] for n in range(CLIPS_EACH)]


def ward():
    """The folder of the corpus that changes."""
    return Path("moved/ward" if Path("moved/ward").exists() else "ward")


def write_all():
    write_corpus(Path("voices"), speakers=len(SPEAKERS))
    voices = sorted(Path("voices").iterdir())
    speech = {
        person: [soundfile.read(folder / day / "speech.flac")[0] for day in ("day1", "day2")]
        for person, folder in zip(SPEAKERS, voices, strict=True)
    }
    shutil.rmtree("voices")
    for corpus, people in PEOPLE.items():
        for person in people:
            for n, which in enumerate([*range(CLIPS_EACH + 1), "door"]):
                file = Path("door" if which == "door" else corpus, f"{clip_id(person, which)}.wav")
                _write_audio(file, speech[person][n % 2][2 * n * RATE :][: 2 * RATE])
        _write_manifest(Path(corpus), _first_rows(corpus))
    talkers = PEOPLE["ward"][:3] * 2
    turns = [speech[who][1][(20 + 3 * n) * RATE :][: 3 * RATE] for n, who in enumerate(talkers)]
    _write_audio(Path("talks/talk0.wav"), np.concatenate(turns))
    _write_lists()
    for change in (rescore, retime):
        change(0)
    for step in (1, 2):
        train(step)
    Path("out").mkdir()


def _write_audio(file, samples):
    file.parent.mkdir(exist_ok=True)
    soundfile.write(file, samples, RATE)


def _save(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _row(person, which):
    name, number = clip_id(person, which), SPEAKERS.index(person)
    session = "friday" if which in (1, 3) else "monday"
    values = [name, f"{name}.wav", person, session, "fm"[number % 2], f"room{number % 3}"]
    return dict(zip(COLUMNS, values, strict=True))


def _first_rows(corpus):
    which = [*range(CLIPS_EACH), *["lost"] * (corpus == "ward")]
    return [_row(person, each) for person in PEOPLE[corpus] for each in which]


def _write_manifest(folder, rows):
    _save(folder / "manifest.csv", [",".join(COLUMNS), *(",".join(r.values()) for r in rows)])


def _edit(change):
    """``change`` gives the rows that stand for one row of the manifest."""
    rows = csv.DictReader((ward() / "manifest.csv").read_text("utf-8").splitlines())
    _write_manifest(ward(), [new for row in rows for new in change(row)])


def _owners():
    return {clip_id(who, n): who for who in PEOPLE["ward"] for n in range(CLIPS_EACH)}


def _pairs():
    owner = _owners()
    every = [(a, b, owner[a] == owner[b]) for a, b in combinations(owner, 2)]
    return [pair for n, pair in enumerate(every) if pair[2] or n % 5 == 0]


def _write_lists():
    owner, people = _owners(), PEOPLE["ward"]
    _save("claims.txt", [f"{a} {b} {'target' if same else 'nontarget'}" for a, b, same in _pairs()])
    _save("utt2spk", [f"{clip} {who}" for clip, who in owner.items()])
    _save("enrolled.txt", [f"{clip_id(who, 0)} {who}" for who in people[:5]])
    _save("tested.txt", [f"{clip_id(who, n)} {who}" for who in people for n in (1, 2)])
    matches = [(clip_id(who, n), i) for i, who in enumerate(people) for n in (1, 2)]
    _save("team.csv", [f"{clip},{people[i % 5]},{1 - i / 10}" for clip, i in matches])
    draw = np.random.default_rng(0)
    centre = {who: draw.normal(size=8) for who in people}
    vectors = {clip: centre[who] + draw.normal(size=8) for clip, who in owner.items()}
    np.savez("outside.npz", **vectors)


# The changes. Each takes words, since a step is a line of text.


def relabel(clip, person):
    _edit(lambda row: [row | {"speaker": person} if row["id"] == clip else row])


def delist(name):
    """A clip, or all clips of a person."""
    _edit(lambda row: [] if name in (row["id"], row["speaker"]) else [row])


def add(person):
    """One more clip."""
    new = _row(person, CLIPS_EACH)
    delist(new["id"])
    with (ward() / "manifest.csv").open("a", encoding="utf-8") as file:
        file.write(",".join(new.values()) + "\n")


def regroup(person):
    _edit(lambda row: [row | {"gender": "x", "room": "hall"} if row["speaker"] == person else row])


def restore():
    """The first manifest, in the opposite order."""
    _write_manifest(ward(), _first_rows("ward")[::-1])


def remove(clip):
    (ward() / f"{clip}.wav").unlink(missing_ok=True)


def replace(clip):
    """By the same backwards, so that a second time brings the first audio back."""
    if (file := ward() / f"{clip}.wav").exists():
        soundfile.write(file, soundfile.read(file, dtype="int16")[0][::-1], RATE)


def move():
    Path("moved").mkdir(exist_ok=True)
    ward().rename("moved/ward" if ward() == Path("ward") else "ward")


def rescore(seed):
    draw = np.random.default_rng(int(seed))
    _save("rival.txt", [f"{a} {b} {draw.normal(2 * same):.4f}" for a, b, same in _pairs()])


def retime(seed):
    """Six recordings of three people each, of which the first has audio."""
    shift = int(seed) / 10
    for name, late in {"truth": 0, "guess": 0.3 + shift, "wild": 1}.items():
        turns = [
            f"SPEAKER talk{n} 1 {3 * i + late} 3 <NA> <NA> {who} <NA> <NA>"
            for n in range(6)
            for i, who in enumerate(PEOPLE["ward"][n : n + 3] * 2)
        ]
        _save(f"{name}.rttm", turns)
    _save("scored.uem", [f"talk{n} 1 0 {17 - shift}" for n in range(6)])


def train(step):
    Path("training").mkdir(exist_ok=True)
    checkpoints.small_onnx("training", int(step))
    Path("training/small.onnx").replace(f"training/model_{step}.onnx")


CHANGES = {
    change.__name__: change
    for change in (
        *(relabel, delist, add, regroup, restore, remove, replace, move),
        *(rescore, retime, train),
    )
}
