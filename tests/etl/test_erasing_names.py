"""Who a name means, what it must leave alone, and the bytes that other drops leave."""

import shutil

import numpy as np
import pytest
import sharing_support as support
from erasing_support import found_in, noise, turn, values, write
from sharing_support import PLAN, dump

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.schema.database import Database


def corpus(folder, *speakers, seed=0):
    for number, speaker in enumerate(speakers):
        for session in (1, 7):
            noise(folder / speaker / str(session) / "a.wav", [seed, number, session], 1)
    return folder


@pytest.mark.parametrize("name", ["al", "7", "Ann", "하늘"])
def test_a_short_name_takes_nobody_else(store, tmp_path, name):
    speakers = ["al", "alice", "7", "17", "Ann", "Mary Ann", "하늘", "김하늘"]
    folder = corpus(tmp_path / "data/local/7/voices", *speakers)
    store.ingest(folder)
    note = "Like Mary Ann, alice and 김하늘, after 7 s."
    store.fix_confirm("17/7/a.wav", note=note)
    sql = "from segments where speaker <> $name order by all"
    others = store.sql(sql, {"name": name})
    store.drop("speaker", name)
    assert not store.ingest(folder).changed
    assert store.sql("from segments order by all") == others
    assert values(store, "select note from corrections") == [note]
    assert values(store, "select source from corpora") == [str(folder)]


def test_a_namesake_in_another_corpus_is_somebody_else(store, tmp_path, caplog):
    for seed, name in enumerate(("one", "two")):
        store.ingest(corpus(tmp_path / name, "s01", "s02", "s03", seed=seed))
        store.trials(name, corpus=name)
    with pytest.raises(EvalstoreError, match="--corpus"):
        store.drop("speaker", "s01")
    store.drop("speaker", "s01", corpus="one")
    assert "in two is taken for somebody else" in caplog.text
    assert [store.ingest(tmp_path / name).speakers for name in ("one", "two")] == [2, 3]
    assert values(store, "select distinct trial_list from trial_sides where speaker = 's01'") == [
        "two"
    ]

    store.drop("speaker", "s01")
    three = corpus(tmp_path / "three", "s01", "s02", seed=3)
    assert store.ingest(three).speakers == 1
    store.readmit("s01", corpus="three")
    assert [store.ingest(tmp_path / name).speakers for name in ("one", "two", "three")] == [2, 2, 2]


@pytest.mark.parametrize("place", ["trials", "rttm", "skipped"])
def test_a_name_that_is_in_one_place_alone(store, tmp_path, place):
    people = ["Quillon", "Vesper", "Wystan"]
    if place == "trials":
        lines = [f"{int(a == b)} {a}/1 {b}/2" for a in people for b in people]
        given = {"path": write(tmp_path / "list.txt", *lines), "as_": "trials"}
    elif place == "rttm":
        lines = [turn("meeting", who, 4 * at) for at, who in enumerate(people)]
        given = {"path": write(tmp_path / "truth.rttm", *lines), "as_": "rttm"}
    else:
        noise(tmp_path / "there.wav", 0)
        rows = ["path,speaker", "there.wav,Vesper", "lostrecording.wav,Quillon"]
        given = {"path": write(tmp_path / "list.csv", *rows), "skip_bad": True}
    store.ingest(**given)
    assert "Quillon" in str(dump(store.path))
    store.drop("speaker", "Quillon")
    store.ingest(**given)
    text = str(dump(store.path))
    assert [word in text for word in ("Quillon", "lostrecording", "Vesper")] == [False, False, True]
    store.check()


def test_a_speaker_who_has_left_the_manifest(store, tmp_path):
    folder = corpus(tmp_path / "voices", "Quillon", "Vesper", "Wystan")
    store.ingest(folder)
    store.embed("mfcc", seconds=0.5, enroll=1, probes=1, costs="never")
    shutil.move(folder / "Quillon", tmp_path / "away")
    store.ingest(folder)
    assert "Quillon" in str(dump(store.path)["windows"])
    store.drop("speaker", "Quillon")
    assert "Quillon" not in str(dump(store.path))
    shutil.move(tmp_path / "away", folder / "Disguise")
    assert store.ingest(folder).speakers == 2


def test_a_gallery_leads_to_the_same_files_in_a_corpus(store, tmp_path):
    store.ingest(support.write_corpus(tmp_path / "voices", ["p1", "p2"])[0])
    store.enroll("Quillon", tmp_path / "voices/p1", model="mfcc", seconds=1)
    store.drop("speaker", "Quillon")
    assert values(store, "select distinct speaker from segments") == ["p2"]


def test_her_missing_files_are_no_fault_of_a_kaldi_directory(store, tmp_path):
    files = [noise(tmp_path / f"{number}.wav", number, 1) for number in range(2)]
    (folder := tmp_path / "kaldi").mkdir()
    write(folder / "wav.scp", *(f"u{at} {file}" for at, file in enumerate(files)))
    write(folder / "utt2spk", "u0 Quillon", "u1 Vesper")
    store.ingest(folder)
    store.drop("speaker", "Quillon")
    files[0].unlink()
    assert not store.ingest(folder).changed
    files[1].unlink()
    with pytest.raises(EvalstoreError, match="Found 1 bad row"):
        store.ingest(folder)


def test_a_filter_keeps_its_meaning_or_its_run_goes(store, tmp_path_factory):
    support.copy_of(support.made_once(support.basic, tmp_path_factory), store.path)
    for name, where in (
        ("listed", "speaker not in ('Yarrowby')"),
        ("before", "speaker < 'Yarrowby'"),
    ):
        store.evaluate_open_set(name, where=where, enroll=2, splits=2)
    assert store.drop("speaker", "Yarrowby", with_runs=True) == ["before"]
    [where] = values(store, "select settings ->> 'where' from runs")
    store.evaluate_open_set("again", where=where, enroll=2, splits=2)
    sql = "select * exclude (run) from open_set_summary where run = '{}' order by all"
    assert "Yarrowby" not in where
    assert store.sql(sql.format("again")) == store.sql(sql.format("listed"))


def test_a_condition_that_mixes_in_her_voice_goes(store, tmp_path, tmp_path_factory):
    support.copy_of(support.made_once(support.basic, tmp_path_factory), store.path)
    store.ingest(corpus(tmp_path / "others", "Vesper", "Wystan"))
    for number, who in enumerate(("Vesper", "Wystan")):
        shutil.copy(tmp_path / "others" / who / "1/a.wav", noise(tmp_path / f"mix/{number}.wav", 0))
    options = {"condition": [f"overlap:5,from={tmp_path / 'mix'}"], "corpus": support.CORPUS}
    store.embed("mfcc", **options, **PLAN)
    clean = "select count(*) from embeddings anti join windows using (window_id)"
    assert values(store, clean) > [0]
    store.drop("speaker", "Vesper")
    assert values(store, clean) == [0]
    store.embed("mfcc", **options, **PLAN)
    assert values(store, "select parse_filename(path) from condition_sources") == ["1.wav"]


def test_a_name_in_the_paths_of_others_is_told(store, tmp_path, caplog):
    folder = corpus(tmp_path / "home/Quillon/voices", "Quillon", "Vesper")
    store.ingest(folder, name="mine")
    store.drop("speaker", "Quillon")
    assert "stands in: segments.path." in caplog.text
    assert not store.ingest(folder).changed
    shutil.move(folder, tmp_path / "voices")
    store.relocate(tmp_path / "voices")
    assert "Quillon" not in str(dump(store.path))


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    store = Store(folder / "lists.duckdb")
    pairs = [(a, b) for a in ("Vesper", "Wystan") for b in ("Vesper", "Wystan")]
    lines = (f"{int(a == b)} {a}/1 {b}/2" for a, b in pairs)
    write(folder / "speakers.csv", "speaker,room", "Vesper,wardroom", "Wystan,attic")
    store.ingest(
        write(folder / "pairs.txt", *lines), as_="trials", speakers=folder / "speakers.csv"
    )
    lines = (f"{a}/1 {b}/2 {at + 0.123}" for at, (a, b) in enumerate(pairs))
    store.ingest(write(folder / "rival.txt", *lines), as_="scores")
    store.ingest(write(folder / "truth.rttm", turn("m", "Quillon", 0)), as_="rttm")
    store.ingest(write(folder / "guess.rttm", turn("m", "Umberto", 1)), as_="rttm")
    store.evaluate_diarization("secretrun", reference="guess", system=["guess"])
    return store


@pytest.fixture
def plain(lists, tmp_path, monkeypatch):
    return support.uncompressed(lists, tmp_path / "plain.duckdb", monkeypatch)


@pytest.mark.parametrize(
    ("kind", "name", "piece"),
    [
        ("run", "secretrun", b"secretrun"),
        ("trials", "pairs", b"Wystan"),
        ("scores", "rival", np.float64(2.123).tobytes()),
        ("rttm", "truth", b"Quillon"),
    ],
)
def test_no_drop_leaves_old_bytes(plain, tmp_path, kind, name, piece):
    assert found_in(tmp_path, [piece])
    plain.drop(kind, name)
    assert not found_in(tmp_path, [piece])


def test_no_replacement_leaves_old_bytes(plain, lists, tmp_path):
    folder = lists.path.parent
    assert len(found_in(tmp_path, [b"Quillon", b"wardroom"])) == 2
    plain.ingest(write(folder / "truth.rttm", turn("m", "Vesper", 0)), as_="rttm")
    assert not found_in(tmp_path, [b"Quillon"])
    plain.ingest(folder / "pairs.txt", as_="trials")
    assert not found_in(tmp_path, [b"wardroom"])


def test_check_finishes_a_drop_that_was_killed_after_its_commit(plain, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Database, "compact", lambda db: None)
        plain.drop("run", "secretrun")
    assert found_in(tmp_path, [b"secretrun"])
    plain.check()
    assert not found_in(tmp_path, [b"secretrun"])
    assert not len(plain.sql("from stale_bytes"))
