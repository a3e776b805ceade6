"""Taking a collaborator's work back."""

import shutil

import pytest
import sharing_support as support
from sharing_support import CORPUS, PLAN, dump

from evalstore import EvalstoreError, Store

# When and how fast something ran, which no two runs share.
TIMES = ("added_at", "started_at", "created_at", "job_id", "inference_s")


@pytest.fixture(scope="module")
def basic(tmp_path_factory):
    return support.made_once(support.basic, tmp_path_factory)


@pytest.fixture
def ours(basic, store):
    return support.copy_of(basic, store.path)


@pytest.fixture
def theirs(basic, tmp_path):
    return support.copy_of(basic, tmp_path / "theirs.duckdb")


def test_two_people_on_copies_equal_one_store_that_embedded_both(basic, ours, theirs, tmp_path):
    bands, both = support.plugin_spec(tmp_path), support.copy_of(basic, tmp_path / "both.duckdb")
    fewer = support.plugin_spec(tmp_path, "fewer", support.PLUGIN.replace("12", "7"))
    ours.embed(fewer, **PLAN)
    # The collaborator has the audio elsewhere, and under other names.
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for number, file in enumerate((basic.path.parent / CORPUS).rglob("*.wav")):
        shutil.copy(file, elsewhere / f"{number}.wav")
    assert theirs.relocate(elsewhere) == 24
    theirs.embed(bands, seconds=1, costs="never")
    both.embed(fewer, **PLAN)
    both.embed(bands, **PLAN)

    assert ours.merge(theirs.path).rows == {"models": 1, "embed_jobs": 1, "embeddings_12": 72}
    for each in (ours, both):
        each.evaluate_open_set()
    assert dump(ours.path, TIMES) == dump(both.path, TIMES)


def test_runs_of_one_name_both_stay_and_merging_again_adds_nothing(ours, theirs, cli):
    ours.evaluate_open_set()
    theirs.evaluate_open_set(far=0.1)
    assert "leave-one-out as leave-one-out-2" in cli("merge", theirs.path).stdout
    sql = "select * exclude (run) from open_set_results where run = ? order by all"
    assert (
        ours.sql(sql, ["leave-one-out-2"])
        == theirs.sql(sql, ["leave-one-out"])
        != ours.sql(sql, ["leave-one-out"])
    )
    before = dump(ours.path)
    for source in (theirs.path, theirs.export(theirs.path.with_stem("bare"), no_embeddings=True)):
        assert "already" in cli("merge", source).stdout
    assert dump(ours.path) == before


def test_every_table_comes_across(store, tmp_path_factory):
    rich = support.made_once(support.rich, tmp_path_factory)
    with store.db.write(create=True):
        pass
    store.merge(rich.path)
    assert dump(store.path) == dump(rich.path) | {"source_files": []}
    again = store.merge(rich.path)
    assert not again.rows
    assert not again.runs


def test_new_windows_point_at_this_stores_audio(ours, theirs):
    theirs.embed("mfcc", seconds=0.5, costs="never")
    theirs.sql(
        "update windows set path = '/theirs'; update segments set path = '/theirs'", write=True
    )
    assert ours.merge(theirs.path).rows["windows"] == 72
    ours.check(audio=True)
    assert not len(ours.sql("from windows where path = '/theirs'"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("update models set fingerprint = 'x'", "Model 'mfcc' has other weights"),
        (
            "update segments set speaker = 'Oxblood' where speaker = 'Quillon'",
            "'Quillon/fridayvisit/utterance.wav' has speaker 'Quillon' here and 'Oxblood' there",
        ),
        (
            "delete from segments where speaker = 'Quillon'",
            r"has other segments, in 2 rows \(Quillon/fridayvisit",
        ),
        ("update {table} set vector = list_reverse(vector)", "Model 'mfcc' has other vectors"),
        ("update models set check_vector = list_reverse(check_vector)", "test signal"),
        ("insert into {table} from {table} limit 1", "stored more than once"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_merged(ours, theirs, change, message):
    [dim] = theirs.sql("select dim from models")["dim"].to_pylist()
    theirs.sql("insert into uems values ('new', '', '')", write=True)
    theirs.sql(change.format(table=f"embeddings_{dim}"), write=True)
    before = dump(ours.path)
    with pytest.raises(EvalstoreError, match=message):
        ours.merge(theirs.path)
    assert dump(ours.path) == before


def test_one_corrected_label_need_not_cost_the_others_vectors(basic, ours, theirs, cli, tmp_path):
    theirs.embed(support.plugin_spec(tmp_path), seconds=(0.5, 1), costs="never")
    theirs.evaluate_open_set("theirs")
    folder = shutil.copytree(basic.path.parent / CORPUS, tmp_path / CORPUS)
    text = (folder / "manifest.csv").read_text("utf-8")
    (folder / "manifest.csv").write_text(text.replace(",Oxblood,fri", ",Umberto,fri"), "utf-8")
    ours.ingest(folder / "manifest.csv")
    segments = dump(ours.path)["segments"]

    message = cli("merge", theirs.path, ok=False).stderr
    assert "'Oxblood/fridayvisit/utterance.wav' has speaker 'Umberto' here and 'Oxblood'" in message
    assert "--keep-labels" in message
    cli("merge", theirs.path, "--keep-labels")

    vectors = "from embeddings where model = 'bands' order by all"
    assert ours.sql(vectors) == theirs.sql(vectors)
    assert dump(ours.path)["segments"] == segments
    assert not len(
        ours.sql(
            "from windows as w join segments as s on s.name = w.segment "
            "left join planned_windows as p using (window_id) "
            "where w.speaker <> s.speaker or p.speaker <> s.speaker"
        )
    )
    assert ours.sql("select run, change from run_changes").to_pylist() == [
        {"run": "theirs", "change": "has other labels"}
    ]
    ours.check()


def test_an_anonymized_copy_does_not_come_back_as_other_people(ours, tmp_path):
    with pytest.raises(EvalstoreError, match="is anonymized"):
        ours.merge(ours.export(tmp_path / "a.duckdb", anonymize=True))


def test_only_another_store_is_merged(ours, tmp_path):
    (tmp_path / "text").write_text("a,b\n")
    for name, message in [(ours.path.name, "itself"), ("text", "not a DuckDB"), ("no", "no store")]:
        with pytest.raises(EvalstoreError, match=message):
            ours.merge(tmp_path / name)
    assert not Store(tmp_path / "no").path.exists()
