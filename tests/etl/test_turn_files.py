"""Turns that are not RTTM: STM, TextGrid, Audacity labels, tables and WhisperX JSON."""

import json

import pytest

from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.formats import read_annotations

TURNS = [("m1", "가영", 0.5, 1.75), ("m1", "007", 1.5, 3.5)]
RTTM = "".join(f"SPEAKER m1 1 {a} {b - a} <NA> <NA> {who} <NA> <NA>\n" for _, who, a, b in TURNS)


def grid(tiers, short=False):
    """As Praat writes it. Each tier has (start, end, label), or (time, label) for points."""
    lines = ["xmin = 0", "xmax = 4", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, entries) in enumerate(tiers.items(), 1):
        points = len(entries[0]) == 2
        unit, keys = ("points", ("number", "mark")) if points else ("intervals", KEYS)
        lines += [f"item [{number}]:", f'class = "{"Text" if points else "Interval"}Tier"']
        lines += [f'name = "{name}"', "xmin = 0", "xmax = 4", f"{unit}: size = {len(entries)}"]
        for at, entry in enumerate(entries, 1):
            cells = (json.dumps(cell, ensure_ascii=False) for cell in entry)
            lines += [f"{unit} [{at}]:", *map("{} = {}".format, keys, cells)]
    if short:
        lines = [each.split("= ")[-1].removeprefix("tiers? ") for each in lines if each[-1] != ":"]
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(lines)


KEYS = ("xmin", "xmax", "text")
TIERS = {
    "가영": [(0, 0.5, ""), (0.5, 1.75, "good morning"), (1.75, 4, "<sil>")],
    "bell": [(1, "ding")],
    "007": [(0, 1.5, " "), (1.5, 3.5, "hello")],
}
ONE_TIER = [(0, 1, "A"), (1, 2, ""), (2, 3, "B"), (3, 4, "A")]
SEGMENTS = [
    {"start": a, "end": b, "text": "hi", "speaker": who, "words": [{"word": "hi", "start": a}]}
    for _, who, a, b in TURNS
]
FILES = {
    "x.stm": ';; LABEL "F" "Female" ""\nm1 A 가영 0.50 1.75 <o,f0,female> good ;; morning\n'
    "m1 A inter_segment_gap 3.5 4\nm1 B 007 1.5 3.5\nm1 A 007 4 5 IGNORE_TIME_SEGMENT_IN_SCORING",
    "m1.TextGrid": grid(TIERS),
    "m1.wav.TextGrid": grid(TIERS, short=True),
    "m1.textgrid": grid(TIERS).replace("\n", " \r\n").encode("utf-16"),
    "m1.txt": "0.500000\t1.750000\t가영\r\n\\\t100.0\t3000.0\r\n1,5\t3,5\t007\r\n2\t2\t\r\n",
    "m1.aud": "0.5\t1.75\t[[가영]]good morning\n1.5\t3.5\t[[007]]hello\n",
    "x.csv": "Turns\nRecording;Speaker;Start (s);End (s)\nm1;가영;0,5;1,75\nm1;007;1,5;3,5\n",
    "x.tsv": "audio\tonset\tduration\tlabel\nd/m1.wav\t0.5\t1.25\t가영\nd/m1.wav\t1.5\t2\t007\n",
    "m1.csv": "speaker,start_ms,end_ms,text\n가영,500,1750,hi\n007,1500,3500,hi\n",
    "m1.lab": "speaker\tstart\tend\n가영\t0:00:00.5\t0:00:01.75\n007\t0:01.5\t0:03.5\n",
    "m1.json": json.dumps({"segments": [*SEGMENTS, {"start": 4, "end": 5}], "language": "ko"}),
    "chime.json": json.dumps(
        [{"session_id": m, "speaker": s, "start_time": a, "end_time": b} for m, s, a, b in TURNS]
    ),
    "rttm.txt": RTTM,
    "rttm.csv": RTTM,
}


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, **column):
    found = read_annotations(path, "rttm", column=column)
    return [(file_id, *turn) for file_id in found for turn in found[file_id]]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_turns(tmp_path, name):
    assert read(save(tmp_path / name, FILES[name])) == TURNS


def test_one_tier_may_hold_the_speakers(tmp_path):
    turns = [("m1", "A", 0, 1), ("m1", "B", 2, 3), ("m1", "A", 3, 4)]
    path = tmp_path / "m1.TextGrid"
    assert read(save(path, grid({"words": [(0, 4, "hi")], "Speaker": ONE_TIER}))) == turns
    with pytest.raises(EvalstoreError, match="--column speaker=TIER"):
        read(save(path, grid({"Mary": ONE_TIER})))
    assert read(path, speaker="mary") == turns
    assert {turn[1] for turn in read(path, speaker="")} == {"Mary"}


def test_recordings_in_a_column_of_an_unusual_name_are_never_mixed(tmp_path):
    path = save(tmp_path / "x.csv", "episode,start,end,speaker\n1,0,1,a\n1,1,2,b\n2,0,1,a\n")
    with pytest.raises(EvalstoreError, match="--column file=episode"):
        read(path)
    assert [turn[0] for turn in read(path, file="episode")] == ["1", "1", "2"]
    assert [turn[0] for turn in read(path, file="")] == ["x"] * 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.TextGrid", grid(TIERS).rpartition("intervals [2]")[0], "other tiers or intervals"),
        ("a.TextGrid", grid(TIERS, short=True)[:-9], "other tiers or intervals"),
        ("a.TextGrid", grid({"a": [(-1, 2, "hi")]}), "a negative time"),
        ("a.TextGrid", grid({"words": ONE_TIER, "phones": ONE_TIER}), "tiers are: words, phones"),
        ("a.TextGrid", "hello", "no whole TextGrid"),
        ("a.TextGrid", b"ooBinaryFile\x08TextGrid\xff", "a binary Praat file"),
        ("a.stm", "m1 1 ann 0.5", "line 1: the line has 4 fields"),
        ("a.txt", "0\t1\tann\n1\t2\n", "line 2: the turn has no speaker"),
        ("a.csv", "start,end,speaker\n2,1,ann\n", "line 2: 2 to 1 s is no stretch"),
        ("a.csv", "start,end,speaker\n1,2,\n", "line 2: the turn has no speaker"),
        ("a.tsv", "start\tend\ttext\n0\t1500\thi\n", "has no speaker column"),
        ("a.json", '{"segments": [{"start": 0, "end": 1}]}', "--diarize"),
        ("a.json", '{"segments": [{"start": 0, "end": 1, "speaker": "a"}, 7, {"speaker": "b"}]}',
         "segment 3: the turn has no start"),
        ("a.json", '{"segments": []}', "holds no turn"),
        ("a.eaf", "<?xml?>", "an ELAN file. Export it"),
        ("a.srt", "1\n00:00:00,500 --> 00:00:01,750\nhi\n", "a file of subtitles"),
    ],
)  # fmt: skip
def test_a_file_that_is_cut_unclear_or_unread_is_named(tmp_path, name, content, message):
    with pytest.raises(EvalstoreError, match=message):
        read(save(tmp_path / name, content))


def test_a_folder_gives_each_recording_once_and_names_what_it_passes_over(tmp_path, caplog):
    # WhisperX writes a transcript in several formats, and only the JSON is sure to have speakers.
    save(tmp_path / "m1.json", FILES["m1.json"])
    save(tmp_path / "m1.tsv", "start\tend\ttext\n500\t1750\thi\n")
    save(tmp_path / "m2.TextGrid", FILES["m1.TextGrid"])
    save(tmp_path / "quiet.json", '{"segments": []}')
    save(tmp_path / "README.txt", "Labels of May.")
    found = read_annotations(tmp_path, "rttm")
    assert {key: len(turns) for key, turns in found.items()} == {"m1": 2, "m2": 2, "quiet": 0}
    assert "Passed over 1 file (README.txt)" in caplog.text
    assert "1 segment with no speaker" in caplog.text
    save(tmp_path / "m1.rttm", RTTM)
    assert read(tmp_path) == TURNS
    assert "Passed over 3 files (m2.TextGrid" in caplog.text


def test_any_format_serves_as_reference_or_system(store, tmp_path):
    store.ingest(save(tmp_path / "m1.TextGrid", FILES["m1.TextGrid"]), as_="rttm", name="truth")
    late = json.dumps({"segments": [SEGMENTS[0], SEGMENTS[1] | {"start": 2.15}]})
    store.ingest(save(tmp_path / "m1.json", late), as_="rttm", name="late")
    store.evaluate_diarization(reference="truth", system="late")
    [der] = store.sql("select der from diarization_results")["der"].to_pylist()
    assert der == pytest.approx(0.65 / 3.25)
