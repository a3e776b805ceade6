"""`drop speaker` on a store that has the person everywhere, and each way of coming back."""

import shutil
import tempfile
from datetime import datetime

import erasing_support as erasing
import numpy as np
import pytest
import sharing_support as support
from erasing_support import NAME, VISITS, clip, found_in, noise, values, write
from sharing_support import CORPUS, dump

from evalstore import Store
from evalstore.embed import spool
from evalstore.embed.batching import Output
from evalstore.errors import EvalstoreError

WORDS = (NAME.lower(), "pseudonymia", "first.wav", "lostrecording")


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return erasing.everywhere(tmp_path_factory.mktemp("everywhere"))


@pytest.fixture(scope="module")
def folder(before):
    return before.path.parent


@pytest.fixture(scope="module")
def after(before, tmp_path_factory):
    store = support.copy_of(before, tmp_path_factory.mktemp("after") / "after.duckdb")
    store.drop("speaker", NAME, with_runs=True)
    return store


@pytest.fixture
def erased(after, store):
    return support.copy_of(after, store.path)


def naming(store):
    """The tables that have her name or one of her paths."""
    tables = dump(store.path).items()
    return sorted(name for name, rows in tables if any(w in str(rows).lower() for w in WORDS))


def test_no_table_has_her(before, after):
    assert set(naming(before)) >= {
        *("corrections", "diarization_turns", "enrolments", "my_notes", "rttm_files", "rttms"),
        *("runs", "segments", "skipped_rows", "trial_sides", "turns", "windows"),
    }
    assert naming(after) == []
    after.check()
    assert after.info()["erased"].to_pylist() == [{"speakers_kept_out": 1}]


def test_no_byte_of_any_file_has_her(before, tmp_path, monkeypatch):
    (place := tmp_path / "place").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(place))
    store = support.uncompressed(before, place / "store.duckdb", monkeypatch)
    pieces = erasing.traces(store)
    assert found_in(place, pieces) == pieces

    for left in (".store.duckdb.part-x", "evalstore-spill-x", "store.duckdb.spool"):
        (place / left).mkdir()
    (place / ".store.duckdb.part-x/lock").touch()
    shutil.copy(store.path, place / ".store.duckdb.part-x/changed.duckdb")
    for left in ("evalstore-spill-x/duckdb_temp_storage.tmp", "store.duckdb.spool/1.part"):
        (place / left).write_bytes(b"".join(pieces))
    sql = f"from embeddings join windows using (window_id) where speaker = '{NAME}' limit 1"
    [row] = store.sql(sql).to_pylist()
    origin = {"model": "unregistered", "fingerprint": "", "started_at": datetime(2020, 1, 1)}
    output = Output({row["window_id"]: np.array(row["vector"], np.float32)}, {}, 1, 1)
    spool._dump(place / "store.duckdb.spool/0.npz", origin, output)

    store.drop("speaker", NAME, with_runs=True)
    assert found_in(place, pieces) == []
    assert [path.name for path in place.iterdir()] == ["store.duckdb"]


def test_others_keep_what_is_theirs(before, after):
    sql = (
        "select model, window_id, vector from embeddings join windows using (window_id) "
        f"where speaker not like '{NAME}%' order by all"
    )
    assert after.sql(sql) == before.sql(sql)
    assert values(after, "select distinct speaker from enrolments") == ["Oxblood"]
    copies = values(after, "select name from segments where corpus = 'copies' order by all")
    assert copies == ["second.wav", "third.wav"]
    board = "select count(*) from segments where corpus = 'board'"
    assert (values(before, board), values(after, board)) == ([9], [8])
    [note] = values(after, "select note from corrections")
    assert note.startswith("Not erased-")
    assert values(after, "select who from my_notes") == ["Oxblood"]
    for own, ours in (("my_windows", "windows"), ("my_vectors", "embeddings where model = 'mfcc'")):
        assert len(after.sql(f"from {own}")) == len(after.sql(f"from {ours}"))


def test_a_reference_gives_the_same_figures_under_a_stand_in(before, erased, folder):
    sql = "select * exclude (run) from diarization_results where run = '{}' order by system"
    for name in ("guess", "wild"):
        assert erased.ingest(folder / f"{name}.rttm", as_="rttm").state == "unchanged"
    erased.evaluate_diarization("fresh", reference="truth", system=["guess", "wild"], uem="scored")
    assert erased.sql(sql.format("fresh")) == erased.sql(sql.format("turns"))
    assert erased.sql(sql.format("fresh")) == before.sql(sql.format("turns"))
    assert sorted(values(erased, "from current_runs")) == ["fresh", "turns"]


def test_a_list_is_as_if_it_had_never_had_her(after, folder, store, tmp_path):
    for name, kind in (("pairs", "trials"), ("rival", "scores")):
        lines = (folder / f"{name}.txt").read_text("utf-8").splitlines()
        store.ingest(
            write(tmp_path / f"{name}.txt", *(x for x in lines if NAME not in x)), as_=kind
        )
    for table in ("trial_lists", "trial_sides", "trial_pairs", "score_sets", "imported_scores"):
        sql = f"select columns(lambda c: c <> 'source') from {table} where trial_list = 'pairs'"
        assert after.sql(f"{sql} order by all") == store.sql(f"{sql} order by all")
    # Every best match was her, so what that system would answer now is not known.
    assert values(after, "select distinct score_set from imported_matches") == ["ranked"]
    assert values(after, "select count(*) from imported_matches") == [11 * 2]


def test_the_same_files_bring_nothing_back(erased, folder, caplog):
    was = dump(erased.path)
    assert not erased.ingest(folder / CORPUS / "manifest.csv").changed
    assert caplog.messages == ["Left out 3 rows of erased speakers."]
    assert not erased.ingest(folder / "copies/copies.csv").changed
    assert not erased.ingest(folder / "pairs.txt", as_="trials").changed
    assert not erased.ingest(folder / "rival.txt", as_="scores", trials="pairs").changed
    assert erased.ingest(folder / f"{NAME}.rttm", as_="rttm").state == "unchanged"
    assert not erased.meetings(
        folder / "meetings", reference="truth", name="board", labels="per-recording"
    ).changed
    assert dump(erased.path) == was
    erasing.search(erased, folder, "ranked.txt")
    assert dump(erased.path)["imported_matches"] == was["imported_matches"]
    assert naming(erased) == []
    assert NAME not in caplog.text


def test_new_recordings_and_old_audio_under_a_new_label_stay_out(erased, folder, tmp_path):
    noise(tmp_path / "later" / NAME / "new.wav", 20)
    shutil.copy(folder / CORPUS / clip(NAME), noise(tmp_path / "later/Disguise/old.wav", 21))
    noise(tmp_path / f"later/{NAME}a/other.wav", 22)
    erased.ingest(tmp_path / "later")
    assert values(erased, "select speaker from segments where corpus = 'later'") == [f"{NAME}a"]


def test_her_vectors_stay_out_under_any_id(before, erased, caplog):
    keys = values(
        before,
        f"select printf('w%016x', window_id) from windows where corpus = '{CORPUS}' "
        f"and seconds = 1 and speaker in ('{NAME}', 'Oxblood') order by speaker",
    )
    own = [clip(who).replace("/", "-").removesuffix(".wav") for who in ("Oxblood", NAME)]
    for number, (ids, options) in enumerate(
        [
            ([keys[0], keys[-1]], {"skip_bad": True}),
            (own, {}),
            (["second", "first"], {}),
            (["u1", "u2"], {"utt2spk": ["Vesper", NAME]}),
        ]
    ):
        caplog.clear()
        found = erased.ingest(
            np.eye(2) + 1, as_="embeddings", name=f"m{number}", ids=ids, **options
        )
        assert found.added == 1
        assert "Left out 1 vector of erased speakers." in caplog.messages
    assert naming(erased) == []


def test_enroll_and_relabel_refuse_her(erased, folder):
    for name, speaker in ((NAME, "Umberto"), ("Somebody", NAME)):
        with pytest.raises(EvalstoreError, match="readmit"):
            erased.enroll(name, folder / CORPUS / clip(speaker, VISITS[1]))
    with pytest.raises(EvalstoreError, match="readmit"):
        erased.fix_relabel(clip("Umberto"), NAME, new=True)


def test_an_older_copy_gives_only_what_is_not_hers(before, erased, tmp_path):
    older = support.copy_of(before, tmp_path / "older.duckdb")
    older.embed("ltas", corpus=CORPUS, **support.PLAN)
    merged = erased.merge(older.path)
    assert merged.runs == {}
    assert merged.rows["models"] == 1
    assert naming(erased) == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["older.duckdb", "test.duckdb"]
    erased.check()


def test_the_marks_go_with_a_full_copy_and_a_merge_alone(after, tmp_path, store, caplog):
    parts = ({"anonymize": True}, {"no_embeddings": True}, {"run": "turns"}, {})
    copies = [Store(after.export(tmp_path / f"{n}.duckdb", **own)) for n, own in enumerate(parts)]
    assert ["erased" in copy.info() for copy in copies] == [False, False, False, True]

    noise(tmp_path / "mine/Vera/a.wav", 30)
    store.ingest(tmp_path / "mine", layout="speaker")
    noise(tmp_path / "mine" / NAME / "b.wav", 31)
    holder = support.copy_of(store, tmp_path / "holder.duckdb")
    holder.ingest(tmp_path / "mine", layout="speaker")
    for each, speakers in ((store, 1), (holder, 2)):
        each.merge(copies[-1].path)
        assert each.ingest(tmp_path / "mine", layout="speaker").speakers == speakers
    assert f"still holds: {NAME}" in caplog.text


def test_readmit_lets_her_in_again(erased, folder, cli):
    assert "No speaker 'quillon' is kept out" in cli("readmit", "quillon", ok=False).stderr
    cli("readmit", NAME)
    assert "erased" not in erased.info()
    assert erased.ingest(folder / CORPUS / "manifest.csv", skip_bad=True).added == 2
    assert erased.ingest(folder / "truth.rttm", as_="rttm").state == "updated"


def test_a_view_of_ones_own_with_the_name_stops_the_drop(before, store):
    support.copy_of(before, store.path)
    store.sql(f"create view others as from segments where speaker <> '{NAME}'", write=True)
    content = store.path.read_bytes()
    with pytest.raises(EvalstoreError, match="your own view 'others', so nothing was dropped"):
        store.drop("speaker", NAME, with_runs=True)
    assert store.path.read_bytes() == content
