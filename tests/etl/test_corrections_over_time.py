"""Corrections through a changing source, copies, merges and drops."""

import logging
import random
import shutil

import pytest
from corrections_support import (
    NAMES,
    PLAN,
    SEGMENTS,
    WINDOWS,
    changed,
    column,
    filled,
    speakers,
    states,
    table,
    write_audio,
    write_rows,
)
from sharing_support import copy_of, dump

from evalstore import EvalstoreError, Store


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrections")
    rows = write_audio(folder)
    return folder, rows, filled(folder, "ward", rows)


@pytest.fixture
def store(source, tmp_path):
    return copy_of(source[2], tmp_path / "test.duckdb")


@pytest.fixture
def other(source, tmp_path):
    return copy_of(source[2], tmp_path / "other.duckdb")


@pytest.fixture
def ingest(source, store, caplog):
    """Ingest the manifest with some changes, and return the warnings."""

    def run(changes):
        caplog.clear()
        store.ingest(write_rows(source[0] / "ward.csv", changed(source[1], changes)))
        return " ".join(r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING)

    return run


def test_an_unchanged_source_changes_nothing(source, store):
    store.fix_merge("Anselm", "Brigid")
    store.fix_exclude("20.wav")
    before = dump(store.path)
    summary = store.ingest(write_rows(source[0] / "ward.csv", source[1]))
    assert (summary.changed, summary.speakers, summary.segments) == (False, 6, 27)
    assert dump(store.path) == before


def test_the_user_is_told_what_became_of_each_correction(store, ingest):
    store.fix_relabel("00.wav", "Brigid")
    store.fix_relabel("01.wav", "Brigid")
    store.fix_exclude("20.wav")
    store.fix_exclude("21.wav")
    store.fix_merge("Gaspard", "Fionnula")
    corrected = table(store, SEGMENTS)
    told = ingest(
        {
            "00": {"speaker": "Brigid"},
            "01": {"speaker": "Evander"},
            "20": None,
            "21": None,
            "22": {"id": "audio/21.wav"},
        }
        | {f"6{clip}": {"speaker": "Fionnula"} for clip in range(4)}
    )
    assert states(store) == ["in source", "applied", "gone", "other audio", "in source"]
    assert told.count("the source has made the same change") == 2
    assert "2 (relabel audio/01.wav Brigid) still holds, though the source now says Evander" in told
    assert "3 (exclude audio/20.wav) is not applied, as the source no longer has" in told
    assert "4 (exclude audio/21.wav) is not applied, as that name is now other audio" in told
    assert speakers(store)["audio/21.wav"] == "Casimir"

    assert ingest({}).count("applies again") == 4
    assert table(store, SEGMENTS) == corrected


def test_corrections_follow_renamed_segments_and_speakers(store, ingest):
    store.fix_relabel("00.wav", "Brigid")
    store.fix_exclude("20.wav")
    renamed = {f"1{clip}": {"speaker": "Bridie"} for clip in range(4)}
    assert ingest(renamed | {"00": {"id": "first"}, "20": {"id": "bad"}}) == ""
    assert speakers(store)["first"] == "Bridie"
    assert "bad" not in speakers(store)
    assert "no longer has Bridie" in ingest(dict.fromkeys(renamed))


def test_an_exclusion_never_passes_to_a_copy_of_the_clip(source):
    folder, rows, _ = source
    shutil.copy(folder / "audio/00.wav", folder / "copy.wav")
    store = filled(folder, "copied", [*rows, rows[0] | {"path": "copy.wav"}], embed=False)
    store.fix_exclude("copy.wav")
    store.ingest(write_rows(folder / "copied.csv", rows))
    assert states(store) == ["gone"]
    assert len(speakers(store)) == 28


def test_an_undo_after_relocate_needs_no_source(source, store, tmp_path):
    store.fix_exclude("00.wav")
    store.fix_exclude("01.wav")
    store.fix_relabel("10.wav", "Casimir")
    shutil.copytree(source[0] / "audio", tmp_path / "moved")
    (tmp_path / "moved/01.wav").unlink()
    store.relocate(tmp_path / "moved")
    store.fix_undo(1)
    store.fix_undo(3)
    paths = column(store, "select path from segments")
    assert sorted(paths) == sorted(map(str, (tmp_path / "moved").iterdir()))
    assert {row["path"] for row in table(store, WINDOWS)} <= set(paths)


def modelled(source, corrections):
    """Each clip's speaker, said again in the plainest way."""
    now = dict(source)
    for kind, clip, speaker in corrections:
        if kind == "relabel" and clip in now:
            now[clip] = speaker
    called = {name: name for name in NAMES}
    for kind, one, into in corrections:
        if kind == "merge":
            called = {k: called[into] if v == called[one] else v for k, v in called.items()}
    excluded = [clip for kind, clip, _ in corrections if kind == "exclude"]
    return {clip: called[speaker] for clip, speaker in now.items() if clip not in excluded}


@pytest.mark.parametrize("seed", range(3))
def test_random_histories_agree_with_a_simple_model(source, store, seed):
    folder, rows, _ = source
    draw, made, listed = random.Random(seed), {}, rows
    # Few clips, so that corrections meet. Each speaker keeps their other clips.
    clips = [f"{speaker}{clip}" for speaker in range(3) for clip in range(2)]
    for _ in range(25):
        given = {row["path"]: row["speaker"] for row in listed}
        now = modelled(given, made.values())
        kind = draw.choice(["relabel", "relabel", "merge", "exclude", "undo", "undo", "ingest"])
        clip, (one, into) = f"audio/{draw.choice(clips)}.wav", draw.sample(NAMES[:5], 2)
        first, second = (now[f"audio/{NAMES.index(name)}3.wav"] for name in (one, into))
        if kind == "ingest":
            edits = {key: draw.choice([None, {"speaker": one}]) for key in draw.sample(clips, 2)}
            listed = changed(rows, edits)
            store.ingest(write_rows(folder / "ward.csv", listed))
        elif kind == "undo" and made:
            del made[store.fix_undo(draw.choice(list(made)))]
        elif kind == "relabel" and now.get(clip, second) != second:
            made[store.fix_relabel(clip, into)] = kind, clip, into
        elif kind == "merge" and first != second:
            made[store.fix_merge(one, into)] = kind, one, into
        elif kind == "exclude" and clip in now:
            made[store.fix_exclude(clip)] = kind, clip, None
        given = {row["path"]: row["speaker"] for row in listed}
        assert speakers(store) == modelled(given, made.values())
    store.check()
    for number in draw.sample(list(made), len(made)):
        store.fix_undo(number)
    plain = copy_of(source[2], store.path.with_name("plain.duckdb"))
    plain.ingest(write_rows(folder / "ward.csv", listed))
    assert table(store, SEGMENTS) == table(plain, SEGMENTS)
    assert table(store, WINDOWS) == table(plain, WINDOWS)


@pytest.mark.parametrize(
    "options", [{}, {"run": "fixed"}, {"no_embeddings": True}, {"anonymize": True}]
)
def test_corrections_travel_with_a_copy(store, ingest, tmp_path, options):
    store.fix_exclude("50.wav", note="withdrawn")
    ingest({f"5{clip}": None for clip in range(4)})
    sizes = "select count(*) as n from segments group by speaker order by n"
    before = column(store, sizes)
    store.fix_relabel("00.wav", "Newcomer", new=True, note="neighbour")
    store.fix_relabel("01.wav", "Brigid")
    store.fix_merge("Newcomer", "Casimir")
    store.fix_exclude("30.wav")
    store.embed("ltas", **PLAN)
    store.evaluate_open_set("fixed")
    copy = Store(store.export(tmp_path / "copy.duckdb", **options))
    assert states(copy) == ["applied"] * 4
    assert column(copy, "from current_runs") == ["fixed"]
    text = str(dump(copy.path))
    assert "Fionnula" not in text
    assert "withdrawn" not in text
    private = ["Anselm", "Newcomer", "neighbour", "audio/30", "ward"]
    assert [word in text for word in private] == ["anonymize" not in options] * 5
    for number in (3, 2, 5, 4):
        copy.fix_undo(number)
    assert column(copy, sizes) == before
    copy.check()


def test_two_people_correct_copies_of_one_store(store, other, tmp_path):
    store.fix_exclude("00.wav")
    store.fix_relabel("10.wav", "Casimir")
    other.fix_relabel("10.wav", "Casimir")
    other.fix_relabel("31.wav", "Evander")
    other.embed("ltas", **PLAN)
    other.evaluate_open_set("theirs")
    assert store.merge(other.path).rows["corrections"] == 1
    assert store.merge(other.path).rows == {}
    assert other.merge(store.path).rows["corrections"] == 1
    assert table(store, SEGMENTS) == table(other, SEGMENTS)
    assert table(store, WINDOWS) == table(other, WINDOWS)
    assert store.fix_list()["number"].to_pylist() == [1, 2, 3]

    store.fix_undo(1)
    assert store.merge(other.path).rows == {}
    assert column(store, "from current_runs") == ["theirs"]
    store.check()

    third = Store(tmp_path / "third.duckdb")
    third.ingest([[1.0, 2], [2, 1]], as_="embeddings", name="x", ids=["a", "b"], utt2spk=["p", "q"])
    third.fix_merge("p", "q")
    third.merge(other.path)
    assert third.fix_list()["number"].to_pylist() == [1, 2, 3, 4]
    third.fix_undo(4)
    assert column(third, "from current_runs") == ["theirs"]
    third.check()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("relabel audio/00.wav Brigid", "relabel audio/00.wav Casimir"),
        ("confirm audio/00.wav", "exclude audio/00.wav"),
        ("confirm --speakers Anselm Brigid", "merge Brigid Anselm"),
        ("merge Brigid Anselm", "confirm --speakers Anselm Brigid"),
    ],
)
def test_a_real_conflict_is_named(store, other, cli, ours, theirs):
    cli("fix", *ours.split())
    cli("fix", *theirs.split(), "--db", other.path)
    other.fix_exclude("60.wav")
    mine = speakers(store)
    named = f"correction 1 here ({ours}) contradicts correction 1 there ({theirs})"
    assert named.replace(" --speakers", "") in cli("merge", other.path, ok=False).stderr
    assert speakers(store) == mine
    store.merge(other.path, keep_labels=True)
    del mine["audio/60.wav"]
    assert speakers(store) == mine
    assert len(store.fix_list()) == 2


def test_dropping_a_speaker_takes_all_that_names_them(store):
    store.fix_merge("Anselm", "Brigid")
    store.fix_relabel("00.wav", "Casimir")
    store.fix_relabel("30.wav", "Anselm")
    store.fix_exclude("01.wav")
    store.fix_confirm(speakers=["Evander", "Brigid"])
    kept = store.fix_exclude("60.wav")
    store.embed("ltas", **PLAN)
    store.evaluate_open_set("run")
    with pytest.raises(EvalstoreError, match="merged into 'Brigid'"):
        store.drop("speaker", "Anselm")
    assert store.drop("speaker", "Brigid", with_runs=True) == ["run"]
    text = str(dump(store.path))
    assert [word for word in ("Anselm", "Brigid", "01.wav", "30.wav") if word in text] == []
    assert store.fix_undo() == kept
    assert len(speakers(store)) == 28 - 8
    assert speakers(store)["audio/00.wav"] == "Casimir"
    store.check()

    store.fix_exclude("60.wav")
    store.drop("corpus", "ward")
    assert "ward" not in str(dump(store.path))
