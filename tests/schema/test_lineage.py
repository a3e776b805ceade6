"""A run is out of date just when something that it read has changed, and then says so."""

import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import generated
import numpy as np
import pytest
import sharing_support as support
import soundfile
from sharing_support import CORPUS, PLAN

from evalstore import EvalstoreError, Store
from evalstore.analytics.open_set.leave_one_out import engine
from evalstore.etl.sharing import export

RUNS = ["audit", "leave-one-out", "not-Quillon", "turns", "verify"]
ON_THE_CORPUS = ["audit", "leave-one-out", "not-Quillon", "verify"]


@pytest.fixture
def folder(store, tmp_path_factory, tmp_path):
    """A store with a run of each kind, and its own copy of the files that filled it."""
    rich = support.made_once(support.rich, tmp_path_factory)
    support.copy_of(rich, store.path)
    shutil.copytree(rich.path.parent / CORPUS, tmp_path / CORPUS)
    store.relocate(tmp_path / CORPUS)
    return tmp_path / CORPUS


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def changes(store):
    rows = store.sql("select run, concat_ws(' ', kind, name, change) from run_changes")
    return dict(zip(*(each.to_pylist() for each in rows.columns), strict=True))


def relabel(store, folder, old=",Oxblood,fridayvisit", new=",Umberto,fridayvisit"):
    manifest = folder / "manifest.csv"
    manifest.write_text(manifest.read_text("utf-8").replace(old, new), "utf-8")
    store.ingest(manifest, skip_bad=True)


def test_replaced_audio_outdates_every_run_that_heard_it(store, folder):
    for file in folder.rglob("*.wav"):
        samples, rate = soundfile.read(file)
        soundfile.write(file, samples[::-1], rate)
    store.ingest(folder / "manifest.csv", skip_bad=True)
    expected = f"corpus {CORPUS} has other audio or segments"
    assert changes(store) == dict.fromkeys(ON_THE_CORPUS, expected)
    assert column(store, "from current_runs") == ["turns"]
    assert expected in " ".join(store.report("verify").split())


def test_what_a_run_never_read_leaves_it_current(store, folder, tmp_path):
    theirs = support.copy_of(store, tmp_path / "theirs.duckdb")
    theirs.embed(support.plugin_spec(tmp_path, "merged"), **PLAN)
    store.merge(theirs.path)
    store.embed("ltas", condition="telephone", **PLAN)
    generated.fill(store, 6, {"elsewhere": 1}, name="another")
    store.trials("more", corpus=CORPUS)
    assert column(store, "from current_runs order by run") == RUNS

    # An audit reads every vector of its models, and the other runs only those of their windows.
    store.embed("mfcc", corpus=CORPUS, seconds=0.5, costs="never")
    assert changes(store) == {"audit": "model mfcc has other vectors"}


def test_a_verification_run_reads_only_the_segments_of_its_list(store, folder):
    store.trials("few", where="speaker < 'P'")
    store.evaluate_verification("few", trials="few", resamples=100)
    relabel(store, folder, ",Zanzibar,fridayvisit", ",Umberto,fridayvisit")
    assert sorted(changes(store)) == ON_THE_CORPUS
    assert store.drop("speaker", "Yarrowby", with_runs=True) == ON_THE_CORPUS
    relabel(store, folder)
    assert changes(store) == {"few": f"corpus {CORPUS} has other labels"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("update rttms set digest = '' where rttm = 'wild'", "RTTM set wild has other content"),
        ("update trial_lists set labels_sha256 = ''", "trial list pairs has other labels"),
        ("delete from score_sets", "score set rival is gone"),
        ("update conditions set fingerprint = ''", "condition noise:10 has other content"),
        ("update models set fingerprint = '' where dim = 12", "model bands has other content"),
        (
            "delete from planned_windows where rowid % 2 = 0",
            f"corpus {CORPUS} has other planned windows",
        ),
    ],
)
def test_each_kind_of_input_is_named(store, folder, sql, expected):
    store.sql(sql, write=True)
    assert set(changes(store).values()) == {expected}


def test_undoing_a_change_makes_the_runs_current_again(store, folder):
    relabel(store, folder, "Oxblood,fridayvisit,f", "Oxblood,fridayvisit,x")
    assert sorted(changes(store)) == ON_THE_CORPUS
    relabel(store, folder, "Oxblood,fridayvisit,x", "Oxblood,fridayvisit,f")
    assert changes(store) == {}


def test_whatever_comes_from_an_outdated_run_says_so_in_itself(store, folder, cli, tmp_path):
    clip = folder / "Quillon" / "fridayvisit" / "utterance.wav"
    store.enroll("Quillon", clip)
    (template := tmp_path / "own.md.j2").write_text("{{ runs[0] }}\n")
    commands = [
        *(["report", run] for run in ON_THE_CORPUS),
        *(
            ["report", "leave-one-out", "--format", f]
            for f in ("html", "markdown", "latex", "json", "csv")
        ),
        *(
            ["report", "leave-one-out", "--table", "results", "--format", f]
            for f in ("text", "latex", "csv")
        ),
        ["report", "leave-one-out", "--template", template],
        *(
            ["identify", clip, "--run", "leave-one-out", "--format", f]
            for f in ("table", "csv", "json")
        ),
        ["verify", "Quillon", clip, "--run", "leave-one-out"],
        ["rule", "leave-one-out", "--model", "mfcc"],
        ["power", "leave-one-out"],
        ["info"],
    ]

    def telling():
        texts = (
            " ".join(cli(*words).stdout.replace(r"\allowbreak{}", "").split()) for words in commands
        )
        return [f"corpus {CORPUS} has other labels" in text for text in texts]

    assert not any(telling())
    relabel(store, folder)
    assert [words for words, told in zip(commands, telling(), strict=True) if not told] == []
    assert list(
        json.loads(store.report("leave-one-out", "turns", format="json"))["out_of_date"]
    ) == ["leave-one-out"]
    assert "레이블 변경됨" in store.report("leave-one-out", language="ko")
    assert column(
        store, "select bool_and('out of date' in reasons and not ready) from verdicts"
    ) == [True]

    assert "--run" in cli("write", "scores", "mfcc", "-o", tmp_path / "s.txt", ok=False).stderr
    cli("write", "scores", "mfcc", "--run", "verify", "-o", tmp_path / "s.csv")
    assert (
        "other labels"
        in next(csv.DictReader(io.StringIO((tmp_path / "s.csv").read_text("utf-8"))))["out_of_date"]
    )


@pytest.mark.parametrize("options", [{}, {"anonymize": True}, {"no_embeddings": True}])
def test_a_copy_has_the_same_runs_current(store, folder, tmp_path, options):
    store.embed("mfcc", seconds=0.5, costs="never")
    copy = Store(store.export(tmp_path / "copy.duckdb", **options))
    current = "select kind from runs semi join current_runs using (run) order by kind"
    assert column(copy, current) == column(store, current)
    assert "audit" not in column(store, current)


def test_a_cohort_is_part_of_what_a_run_read(store, tmp_path):
    generated.add_corpus(store, 12, name="tested")
    generated.add_corpus(store, [f"c{number}" for number in range(8)], name="cohort")
    windows = generated.planned(store)
    generated.add_model(store, "model", windows, generated.voices(windows, 1))
    store.evaluate_open_set("plain", corpus="tested")
    store.evaluate_open_set("normed", backend="s-norm", train="cohort")
    for kind, name in [("corpus", "cohort"), ("speaker", "c3")]:
        with pytest.raises(EvalstoreError, match=f"{name}': normed\\. "):
            store.drop(kind, name)
    for run, corpora in [("plain", ["tested"]), ("normed", ["cohort", "tested"])]:
        copy = Store(store.export(tmp_path / f"{run}.duckdb", run=run))
        assert column(copy, "select corpus from corpora order by corpus") == corpora
        assert column(copy, "from current_runs") == [run]


def meanwhile(monkeypatch, action):
    """Have something happen after an open-set run has read its inputs."""
    evaluate = engine.evaluate
    monkeypatch.setattr(engine, "evaluate", lambda inputs: [action(), evaluate(inputs)][1])


@pytest.mark.parametrize(
    ("kind", "name"), [("speaker", "s0003"), ("model", "b"), ("corpus", "generated")]
)
def test_a_run_is_not_saved_with_what_was_dropped_meanwhile(store, monkeypatch, kind, name):
    generated.fill(store, 12, {"a": 1, "b": 1})
    meanwhile(monkeypatch, lambda: store.drop(kind, name))
    with pytest.raises(EvalstoreError, match="while the run was computed"):
        store.evaluate_open_set()
    assert not column(store, "select run from runs union select run from run_windows")
    store.check()


def test_nor_with_imported_vectors_that_were_replaced_meanwhile(store, monkeypatch):
    def add(seed):
        vectors = np.random.default_rng(seed).normal(size=(60, 8))
        store.ingest(
            vectors,
            as_="embeddings",
            name="m",
            corpus="c",
            utt2spk=[f"s{n % 10}" for n in range(60)],
        )

    add(0)
    meanwhile(monkeypatch, lambda: [store.drop("model", "m"), add(1)])
    with pytest.raises(EvalstoreError, match="dropped m while"):
        store.evaluate_open_set()


def test_two_unnamed_runs_at_once_get_two_names(store, monkeypatch):
    generated.fill(store, 12, {"a": 1})
    meanwhile(monkeypatch, Barrier(2, timeout=60).wait)
    with ThreadPoolExecutor(2) as pool:
        names = list(pool.map(lambda count: store.evaluate_open_set(enroll=count), (1, 2)))
    assert sorted(names) == ["leave-one-out", "leave-one-out-2"]
    sql = "select max(n_enroll) from open_set_results where run = ?"
    assert [store.sql(sql, [name])[0][0].as_py() for name in names] == [1, 2]


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_exports_to_one_name_one_wins_whole(store, tmp_path, monkeypatch, overwrite):
    generated.fill(store, 6, {"a": 1})
    other, target = support.copy_of(store, tmp_path / "other.duckdb"), tmp_path / "out" / "x.duckdb"
    copy_all = export._copy_all

    def after_the_other(con, draft):
        copy_all(con, draft)
        monkeypatch.undo()
        other.export(target)

    monkeypatch.setattr(export, "_copy_all", after_the_other)
    if overwrite:
        store.export(target, overwrite=True)
    else:
        with pytest.raises(EvalstoreError, match="exists"):
            store.export(target)
    Store(target).check()
    assert list(target.parent.iterdir()) == [target]


def test_a_bare_report_takes_in_new_data_only_where_the_choice_was_left_open(store):
    generated.fill(store, 12, {"a": 1})
    store.evaluate_open_set(far=0.05)
    windows = generated.planned(store)
    generated.add_model(store, "b", windows, generated.voices(windows, 0.5))
    assert json.loads(store.report(format="json"))["runs"] == ["leave-one-out-2"]
    assert store.info()["runs"].select(["models", "far", "current"]).to_pydict() == {
        "models": ["a", "a, b"],
        "far": [0.05, 0.05],
        "current": [True, True],
    }
    store.evaluate_open_set("only-a", models="a")
    generated.add_model(store, "c", windows, generated.voices(windows, 0.7))
    assert json.loads(store.report(format="json"))["runs"] == ["only-a"]
