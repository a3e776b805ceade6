"""Erasing under the labels that real corpora have, beside people who must lose nothing."""

import unicodedata
from itertools import combinations
from pathlib import Path

import erasing_support as erasing
import numpy as np
import pytest
import sharing_support as support
from erasing_support import noise, turn, values, write
from sharing_support import PLAN, dump

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl.vectors import npy

NAMES = ["alice", "id10270", "ls1688", "p225", "김민수"]
WORDS = ["test", "f", "en", "day1", "s1", "A", "1", "spk0"]


def rows_with(store, word):
    return [name for name, rows in dump(store.path).items() if word in str(rows)]


def turns(store, folder, *lines):
    return store.ingest(write(folder / "truth.rttm", *(turn(*x) for x in lines)), as_="rttm")


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    store = Store(folder / "named.duckdb")
    manifest, rows = support.write_corpus(folder / "voices", [*NAMES, *support.SPEAKERS[:4]])
    write(
        manifest, *manifest.read_text("utf-8").splitlines(), *(f"{n}/x.wav,{n},,,," for n in NAMES)
    )
    store.ingest(manifest, skip_bad=True)
    store.embed("mfcc", **PLAN)
    store.trials("drawn", where="speaker not in ('alice', 'p225')")
    pairs = [(int(a[1] == b[1]), f"{a[0]} {b[0]}") for a, b in combinations(rows, 2)]
    store.ingest(write(folder / "pairs.txt", *(f"{t} {ids}" for t, ids in pairs)), as_="trials")
    lines = (f"{ids} {t + at / 50}" for at, (t, ids) in enumerate(pairs))
    store.ingest(write(folder / "rival.txt", *lines), as_="scores", trials="pairs")
    turns(store, folder, *((f"{n}_talk", who, 0) for n in NAMES for who in (n, "Vesper")))
    for name in NAMES:
        store.enroll(name, folder / "voices" / name, model="mfcc", seconds=1)
    store.fix_confirm(erasing.clip(support.SPEAKERS[0]), note=f"Unlike {', '.join(NAMES)}.")
    return store


def test_ordinary_names_go_and_stay_out(named, store, tmp_path):
    support.copy_of(named, store.path)
    folder = named.path.parent
    for name in NAMES:
        store.drop("speaker", name)
    assert not store.ingest(folder / "voices/manifest.csv").changed
    assert not store.ingest(folder / "pairs.txt", as_="trials").changed
    assert not store.ingest(folder / "rival.txt", as_="scores", trials="pairs").changed
    assert store.ingest(folder / "truth.rttm", as_="rttm").state == "unchanged"
    store.merge(named.path)
    text = str(dump(store.export(tmp_path / "copy.duckdb")))
    assert [name for name in NAMES if name in text] == []
    assert values(store, "select count(distinct speaker) from segments") == [4]


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    """Each label is also a folder, a value in a manifest, a word of a note and a part of ids."""
    folder = tmp_path_factory.mktemp("common") / "/".join(WORDS)
    folder.mkdir(parents=True)
    store, rows = Store(folder / "common.duckdb"), ["path,speaker,session,split"]
    for seed, word in enumerate(WORDS):
        noise(folder / f"voices/{seed}.wav", seed, 1)
        noise(folder / f"voices/Vesper/{word}/a.wav", 10 + seed, 1)
        rows += [f"{seed}.wav,{word},once,none", f"Vesper/{word}/a.wav,Vesper,{word},{word}"]
    store.ingest(write(folder / "voices/manifest.csv", *rows))
    store.fix_confirm("Vesper/1/a.wav", note="A test of 1 clip.")
    lines = [f"{n % 2} enrol/{n % 3}.wav test/{word}_{n}.wav" for n, word in enumerate(WORDS)]
    store.ingest(write(folder / "test.txt", *lines), as_="trials")
    turns(store, folder, *((f"{m}_day1", who, 0) for m in "xy" for who in ("A", "1", "spk0", "s1")))
    store.sql(
        "create table mine as select 1 as label, 1 as n_spk, 'test' as split, 'en' as name;"
        "create view tested as from segments where attributes['split'] = 'test'",
        write=True,
    )
    return store


@pytest.mark.parametrize("word", WORDS)
def test_a_common_word_changes_nothing_of_others(common, store, word):
    support.copy_of(common, store.path)
    store.drop("speaker", word)
    before, after = (dump(each.path) for each in (common, store))
    changed = {table for table in before if before[table] != after[table]}
    assert changed == {"segments", "recordings", "erasures"}
    assert len(after["segments"]) == len(before["segments"]) - 1
    assert set(after["segments"]) < set(before["segments"])
    folder = common.path.parent
    assert not store.ingest(folder / "voices/manifest.csv").changed
    assert not store.ingest(folder / "test.txt", as_="trials").changed
    assert store.ingest(folder / "truth.rttm", as_="rttm").state == "unchanged"


def test_an_anonymous_label_is_one_person_in_one_recording(store, tmp_path):
    lines = [(m, who, at) for m in ("m1", "m2") for who, at in (("spk0", 0), ("spk1", 4))]
    turns(store, tmp_path, *lines, ("m1", "spk2", 8))
    with pytest.raises(EvalstoreError, match="such as m1/spk0"):
        store.drop("speaker", "spk0")
    store.drop("speaker", "m1/spk0")
    store.drop("speaker", "spk2")
    sql = "select file_id || '/' || speaker from turns where speaker like 'spk%' order by all"
    assert values(store, sql) == ["m1/spk1", "m2/spk0", "m2/spk1"]


def test_an_anonymous_label_of_a_corpus_leads_to_its_own_meetings(store, tmp_path, caplog):
    lines = [(m, who, at) for m in ("m1", "m2") for who, at in (("A", 0), ("B", 4))]
    turns(store, tmp_path, *lines)
    for seed, name in enumerate(("m1", "m2")):
        noise(tmp_path / f"{name}/{name}.wav", seed, 8)
    store.meetings(tmp_path / "m1", reference="truth", name="first")
    store.drop("speaker", "A")
    assert "such as m2/A" in caplog.text
    assert values(store, "select file_id from turns where speaker = 'A'") == ["m2"]
    later = store.meetings(tmp_path / "m2", reference="truth", name="m2", labels="per-recording")
    assert later.speakers == 2


def test_a_numbered_label_that_stays_out_of_a_new_corpus_is_told(common, store, tmp_path, caplog):
    support.copy_of(common, store.path)
    store.drop("speaker", "1")
    store.ingest(common.path.parent / "voices/manifest.csv")
    assert "readmit" not in caplog.text
    for number in (1, 2):
        noise(tmp_path / f"new/{number}/a.wav", 50 + number, 1)
    store.ingest(tmp_path / "new", layout="speaker")
    assert "`evalstore readmit 1 --corpus new`" in caplog.text


def test_a_numbered_label_in_what_the_user_wrote(common, store):
    support.copy_of(common, store.path)
    store.sql(
        "create table ages as select * from (values (1, 30), (2, 1)) as t(speaker_id, age);"
        "create view rest as from segments where speaker <> '1'",
        write=True,
    )
    with pytest.raises(EvalstoreError, match="your own view 'rest', so"):
        store.drop("speaker", "1")
    store.sql("drop view rest", write=True)
    store.drop("speaker", "1")
    assert values(store, "from ages") == [2]


@pytest.mark.parametrize(("name", "longer"), [("ann", "ann-marie"), ("id1", "id1_2")])
@pytest.mark.parametrize("targets", ["by folder", "at odds with the folders"])
def test_a_longer_label_in_a_list_is_somebody_else(store, tmp_path, name, longer, targets):
    people = [name, longer, "Vesper", "Wystan"]
    lines = [f"{int(a == b)} {a}/1.wav {b}/2.wav" for a in people for b in people]
    lines += ["1 Vesper/3.wav Wystan/3.wav"] * (targets != "by folder")
    store.ingest(write(tmp_path / "pairs.txt", *lines), as_="trials")
    store.drop("speaker", name)
    alone = [line for line in lines if f" {name}/" not in line]
    store.ingest(write(tmp_path / "later.txt", *alone), as_="trials")
    assert values(store, "select count(*) from trials group by trial_list") == [len(alone)] * 2
    folders = values(store, "select distinct split_part(side, '/', 1) from trial_sides")
    assert sorted(folders) == sorted(people[1:])
    assert not store.ingest(tmp_path / "pairs.txt", as_="trials").changed


def test_a_label_that_may_be_hers_too_is_told(store, tmp_path, caplog):
    turns(store, tmp_path, ("m", "alice", 0), ("n", "Alice", 0), ("n", "alice_b", 4))
    store.drop("speaker", "alice")
    assert "Alice, alice_b." in caplog.text


@pytest.mark.parametrize("name", ["김민수", "José"])
def test_a_name_as_macos_spells_it_in_a_path(store, tmp_path, name):
    (folder := tmp_path / unicodedata.normalize("NFD", name)).mkdir()
    turns(store, folder, ("m", name, 0), ("m", "Vesper", 4))
    store.drop("speaker", name)
    [source] = values(store, "select source from rttms")
    assert name not in unicodedata.normalize("NFC", source)


def test_the_closest_speaker_of_an_audit_is_of_their_own_corpus(store):
    matrix = np.random.default_rng(0).normal(size=(12, 8))
    for corpus, people in (("one", ["alice", "bob"]), ("two", ["carol", "dave"])):
        ids = [f"{corpus}{n}" for n in range(12)]
        store.ingest(matrix, as_="embeddings", name="m", corpus=corpus, ids=ids, utt2spk=people * 6)
        matrix = matrix + 0.3
    store.audit()
    assert "two" in values(store, "select corpus from suspect_segments where closest = 'alice'")
    store.drop("speaker", "alice", with_runs=True)
    assert rows_with(store, "alice") == []


def test_a_streamed_file_stays_on_disk(store, tmp_path, monkeypatch):
    matrix = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    np.save(tmp_path / "all.npy", matrix)
    given = {"ids": list("uvwxyz"), "utt2spk": ["alice", "bob", "carol"] * 2, "corpus": "c"}
    store.ingest(matrix, as_="embeddings", name="first", **given)
    store.drop("speaker", "alice")
    monkeypatch.setattr(npy, "_MOST_MAPPED", 0)
    monkeypatch.setattr("evalstore.etl.vectors.storing._BLOCK", 2)
    sizes, read = [], npy.OnDisk.read
    monkeypatch.setattr(
        npy.OnDisk, "read", lambda a, rows: sizes.append(len(rows)) or read(a, rows)
    )
    store.ingest(tmp_path / "all.npy", as_="embeddings", name="again", **given)
    assert max(sizes) == 2
    sql = "select vector from embeddings join windows using (window_id) where model = 'again'"
    assert values(store, f"{sql} order by segment") == matrix[[1, 2, 4, 5]].tolist()


def test_a_clip_that_was_only_enrolled_stays_out_under_any_name(named, store, tmp_path):
    support.copy_of(named, store.path)
    # The voices of the first nine would be those of the store's corpus.
    support.write_corpus(tmp_path / "door", [*"abcdefghi", "one", "two"])
    theirs, other = (min((tmp_path / "door" / name).rglob("*.*")) for name in ("one", "two"))
    store.enroll("Zebedee", theirs, model="mfcc", seconds=1)
    store.drop("speaker", "Zebedee")
    (tmp_path / "talkers").mkdir()
    for number, file in enumerate((theirs, other)):
        file.rename(tmp_path / "talkers" / f"{number}{file.suffix}")

    store.embed("mfcc", **PLAN, condition=f"overlap:10,from={tmp_path / 'talkers'}")

    assert [
        path.stem for path in map(Path, values(store, "select path from condition_sources"))
    ] == ["1"]
