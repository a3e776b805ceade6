"""RTTM and UEM files as tools write them, and meetings as a corpus."""

import gzip
import shutil

import numpy as np
import pytest
import soundfile
from conversations import converse, librispeech_clips

from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.files import audio_files
from evalstore.etl.diarization.formats import read_annotations
from evalstore.etl.diarization.meetings import list_stretches

CLEAN = (
    "SPEAKER m1 1 0.500 1.250 <NA> <NA> 가영 <NA> <NA>\n"
    "SPEAKER m1 1 1.500 2.000 <NA> <NA> 007 <NA> <NA>\n"
)
TURNS = [("m1", "가영", 0.5, 1.75), ("m1", "007", 1.5, 3.5)]


def rows(store, sql):
    return [tuple(row.values()) for row in store.sql(sql).to_pylist()]


def stored(store):
    return rows(store, "select file_id, speaker, start_s, end_s from turns order by start_s")


def ingest(store, text, kind="rttm", name="a", file="a"):
    path = store.path.with_name(f"{file}.{kind}")
    path.write_bytes(text.encode())
    return store.ingest(path, as_=kind, name=name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").rstrip(),
        CLEAN.replace(" <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", "\n"),
        CLEAN.replace("<NA> <NA>\n", "0.93 <NA> ;; checked\n"),
        CLEAN.replace("<NA>", "NA").replace("SPEAKER", "speaker"),
        CLEAN.replace(".", ","),
        CLEAN.replace("0.500", "5e-1"),
        CLEAN.replace("가영", "\u1100\u1161\u110b\u1167\u11bc"),
        ";; made by a tool\n\nSPKR-INFO m1 1 <NA> <NA> <NA> unknown 007 <NA>\n" + CLEAN,
        CLEAN + "SPEAKER m1 1 9.0 0.0 <NA> <NA> nobody <NA> <NA>\n",
        CLEAN + "NON-SPEECH m1 1 4.0 1.0 <NA> noise <NA> <NA> <NA>\n",
    ],
)
def test_spellings_of_one_file_give_the_same_turns(tmp_path, text):
    (tmp_path / "a.rttm").write_bytes(text.encode())
    found = read_annotations(tmp_path / "a.rttm", "rttm")
    assert [(file_id, *turn) for file_id in found for turn in found[file_id]] == TURNS


@pytest.mark.parametrize("tail", ["", "<NA>", "0.9 <NA>"])
def test_a_speakers_number_is_no_confidence(tmp_path, tail):
    lines = (f"SPEAKER m1 1 {n} 1 <NA> <NA> Speaker {n} {tail}\n" for n in (0, 1))
    (tmp_path / "a.rttm").write_text("".join(lines))
    assert read_annotations(tmp_path / "a.rttm", "rttm")["m1"].labels == ("Speaker 0", "Speaker 1")


def test_names_with_spaces_stay_whole(store):
    ingest(
        store,
        "SPEAKER team call 2 1 0 1 <NA> <NA> Speaker 1 <NA> <NA>\n"
        "SPEAKER team call 2 1 1 1 <NA> <NA> Speaker 2 <NA> <NA>\n",
    )
    ingest(store, "team call 2 NA 0 2.5\n", "uem")
    assert stored(store) == [("team_call_2", "Speaker 1", 0, 1), ("team_call_2", "Speaker 2", 1, 2)]
    assert rows(store, "from uem_regions") == [("a", "team_call_2", 0, 2.5)]


@pytest.mark.parametrize(
    ("kind", "line", "cause"),
    [
        ("rttm", "SPEAKER m1 1 4.0 -1 <NA> <NA> A <NA> <NA>", "4 to 3 s is no stretch"),
        ("rttm", "SPEAKER m1 1 -4.0 5 <NA> <NA> A <NA> <NA>", "-4 to 1 s is no stretch"),
        ("rttm", "SPEAKER m1 1 1e300 5 <NA> <NA> A <NA> <NA>", "is no stretch"),
        ("rttm", "SPEAKER m1 1 nan 1 <NA> <NA> A <NA> <NA>", "'nan' is not a number"),
        ("rttm", "SPEAKER m1 1 4.0 1 <NA>", "has 6 fields"),
        ("rttm", "SPEAKER m1 4.0 1 <NA> <NA> A <NA> <NA>", "has no speaker"),
        ("rttm", "SPEAKER m1 1 4.0 1 <NA> <NA> <NA> <NA> <NA>", "has no speaker"),
        ("rttm", "SPEAKER m1 1 4.0 1 <NA> <NA> John Smith", "unclear where the speaker"),
        ("rttm", CLEAN.replace("\n", ""), "unclear where the speaker"),
        ("rttm", "m1 1 0 30", "'m1' is no type"),
        ("uem", "m1 1 30 20", "30 to 20 s is no stretch"),
        ("uem", "m1 0 30", "has 3 fields"),
        ("uem", "m1 1 0.0 30.0m2 1 0.0 30.0", "has 7 fields"),
        ("uem", CLEAN.split("\n")[0], "--as rttm"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_stored(store, kind, line, cause):
    with pytest.raises(EvalstoreError, match=f"(?s)a.{kind}, line 2: .*{cause}"):
        ingest(store, f";; first\n{line}\n", kind)
    assert not store.path.exists()


def test_a_file_with_no_turn_is_refused(store):
    with pytest.raises(EvalstoreError, match="holds no SPEAKER turn"):
        ingest(store, ";; nothing\n")


def test_a_folder_is_one_set_but_two_versions_of_a_recording_never_mix(store, tmp_path):
    folder = tmp_path / "labels"
    (folder / "more").mkdir(parents=True)
    (folder / "m1.RTTM").write_text(CLEAN, "utf-8")
    (folder / "copy.rttm").write_text(CLEAN, "utf-8")
    (folder / "silent.rttm").touch()
    (folder / "._m1.rttm").write_bytes(b"\0\5\26\7")
    (folder / "more" / "m2.rttm.gz").write_bytes(gzip.compress(CLEAN.replace("m1", "m2").encode()))
    assert store.ingest(folder, as_="rttm", name="a").lines == 4

    (folder / "system.rttm").write_text(CLEAN.replace("007", "x"), "utf-8")
    with pytest.raises(EvalstoreError, match=r"system\.rttm: .* also describes m1"):
        store.ingest(folder, as_="rttm", name="a")
    assert len(stored(store)) == 4


def test_a_set_follows_its_own_source_and_no_other(store):
    assert str(ingest(store, CLEAN)) == "RTTM a (new): 1 recording, 2 speakers, 2 turns, 3.2 s."
    assert ingest(store, "".join(reversed(CLEAN.splitlines(True)))).state == "unchanged"
    with pytest.raises(EvalstoreError, match="Choose another --name"):
        ingest(store, CLEAN.replace("007", "x"), file="other")
    assert stored(store) == TURNS
    assert ingest(store, CLEAN.replace("007", "x")).state == "updated"
    assert stored(store) == [TURNS[0], ("m1", "x", 1.5, 3.5)]


def meeting(store, file_id, turns, seed=0):
    audio = store.path.parent / "audio" / f"{file_id}.wav"
    audio.parent.mkdir(exist_ok=True)
    soundfile.write(audio, np.random.default_rng(seed).normal(0, 0.1, 16000 * 12), 16000)
    return "".join(f"SPEAKER {file_id} 1 {a} {b - a} <NA> <NA> {who} <NA>\n" for who, a, b in turns)


def test_a_meeting_gives_only_the_stretches_of_one_speaker(store, cli):
    # ann  0---------5 5--6       9.5-10
    # bob        3-4      5.5--------------11
    turns = [("ann", 0, 5), ("ann", 5, 6), ("ann", 9.5, 10), ("bob", 3, 4), ("bob", 5.5, 11)]
    ingest(store, meeting(store, "m1", turns))
    ingest(store, "m1 1 1 10.5", "uem")
    audio = store.path.parent / "audio"
    query = "select speaker, session, start_s, end_s from segments order by start_s"

    assert "a: 2 speakers" in cli("meetings", audio, "--reference", "a").stdout
    inner = [("ann", "m1", 4, 5.5), ("bob", "m1", 6, 9.5)]
    assert rows(store, query) == [("ann", "m1", 0, 3), *inner, ("bob", "m1", 10, 11)]
    store.meetings(audio, reference="a", uem="a")
    assert rows(store, query) == [("ann", "m1", 1, 3), *inner]


def test_labels_that_start_anew_in_each_meeting_are_not_taken_for_one_person(store):
    ingest(store, "".join(meeting(store, f"m{n}", [("spk00", 0, 5)], n) for n in (1, 2)))
    audio = store.path.parent / "audio"
    with pytest.raises(EvalstoreError, match="'spk00' is in 2 recordings"):
        store.meetings(audio, reference="a")
    assert store.meetings(audio, reference="a", labels="per-recording").speakers == 2
    turns = read_annotations(store.path.with_name("a.rttm"), "rttm")
    listing = list_stretches(audio_files([audio]), turns, {}, "global")
    assert [entry.speaker for entry in listing.entries] == ["spk00"] * 2


def test_audio_that_does_not_fit_the_reference_is_refused(store):
    ingest(store, meeting(store, "m1", [("ann", 0, 50)]))
    audio = store.path.parent / "audio"
    with pytest.raises(EvalstoreError, match="runs past the end"):
        store.meetings(audio, reference="a")
    shutil.copy(audio / "m1.wav", audio / "m9.wav")
    with pytest.raises(EvalstoreError, match="lacks m9"):
        store.meetings(audio, reference="a")
    shutil.copy(audio / "m1.wav", audio / "m1.flac")
    with pytest.raises(EvalstoreError, match="would both be the recording m1"):
        store.meetings(audio, reference="a")
    assert rows(store, "from corpora") == []


def test_the_open_set_protocols_run_on_real_meetings(store, shared_data):
    folder = shared_data / "diarization" / "ami-excerpts"
    store.ingest(folder, as_="rttm", name="ami")
    store.meetings(folder, reference="ami")
    store.embed("mfcc", seconds=1, costs="never")
    run = store.evaluate_open_set()
    windows = rows(store, "select session, speaker, start_s, seconds from windows")
    turns = rows(store, "select file_id, speaker, start_s, end_s from turns")
    assert len(windows) > 20
    for session, speaker, start, seconds in windows:
        heard = {
            who
            for file_id, who, a, b in turns
            if file_id == session and min(b, start + seconds) - max(a, start) > 1e-4
        }
        assert heard == {speaker}
    assert rows(store, f"select count(*) > 0 from open_set_results where run = '{run}'") == [
        (True,)
    ]


def test_the_pilot_enrols_in_one_meeting_and_probes_in_another(store, shared_data, tmp_path):
    clips = list(librispeech_clips(shared_data / "speech").items())[:4]
    labels = [
        converse(tmp_path / "audio" / f"m{n}.wav", {who: own[n::2] for who, own in clips}, n, 6)
        for n in (0, 1)
    ]
    ingest(store, "".join(labels))
    store.meetings(tmp_path / "audio", reference="a")
    store.embed("mfcc", seconds=2, enroll=3, probes=5, costs="never")
    store.evaluate_open_set(protocol="pilot")
    used = "from windows join (select window_id, role from run_windows) using (window_id)"
    sides = ", ".join(f"list(distinct session) filter (role = '{r}')" for r in ("enroll", "probe"))
    sessions = [pair for pair in rows(store, f"select {sides} {used} group by speaker") if pair[0]]
    assert len(sessions) >= 3
    assert all(sorted(enrolled + probed) == ["m0", "m1"] for enrolled, probed in sessions)
