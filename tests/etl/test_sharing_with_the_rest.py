"""Copies and file rights, together with back ends, gates and first writes."""

import stat
import sys

import given_support
import numpy as np
import pytest
import sharing_support as support

from evalstore import EvalstoreError, Store

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def add_vectors(store, model, corpus, ids, **labels):
    matrix = np.random.default_rng([*map(ord, model + corpus)]).normal(size=(len(ids), 8))
    store.ingest(matrix, as_="embeddings", name=model, corpus=corpus, ids=ids, **labels)


def test_no_back_end_is_fitted_on_a_speaker_who_has_left(tmp_path):
    store = support.basic(tmp_path)
    manifest = tmp_path / support.CORPUS / "manifest.csv"
    lines = manifest.read_text("utf-8").splitlines(keepends=True)
    manifest.write_text("".join(line for line in lines if "Umberto" not in line), "utf-8")
    store.ingest(manifest)

    run = store.evaluate_open_set(backend="s-norm", where="gender = 'f'", far=0.1)
    read = column(store, "select distinct speaker from run_audio")
    assert sorted(read) == sorted(set(support.SPEAKERS) - {"Umberto"})
    copy = Store(store.export(tmp_path / "copy.duckdb"))
    assert column(copy, "from current_runs") == [run]


def test_a_gate_gives_no_small_group_away_as_the_rest_of_the_whole(store, tmp_path):
    wards = ["small"] * 2 + ["middle"] * 7 + ["large"] * 9
    table = "".join(f"s{n},{ward}\n" for n, ward in enumerate(wards))
    (tmp_path / "wards.csv").write_text(f"speaker,ward\n{table}")
    ids, speakers = [f"u{n}" for n in range(72)], [f"s{n // 4}" for n in range(72)]
    for model in ("new", "old"):
        add_vectors(store, model, "people", ids, utt2spk=speakers, speakers=tmp_path / "wards.csv")

    gate = store.gate("new", against="old", enroll=2, group="ward", margin="30%", anonymize=True)
    figures = ("candidate", "loss", "loss_limit", "loss_low", "loss_high", "units_needed")
    shown = {row["units"] for row in gate.checks if any(row[key] is not None for key in figures)}
    assert shown == {18, 9}
    text = " ".join(gate.text.split())
    assert "would single people out: 2." in text
    assert "and there are 7" not in text

    bare = {"anonymize": True, "no_embeddings": True}
    once = Store(store.export(tmp_path / "once.duckdb", **bare))
    twice = Store(once.export(tmp_path / "twice.duckdb", **bare))
    assert set(column(twice, "select units from gate_checks where loss is not null")) == {18, 9}
    assert column(twice, "select hidden_groups from summarised_runs") == [2]


@pytest.mark.parametrize("no_embeddings", [False, True])
def test_the_order_of_a_gates_groups_does_not_tell_their_labels(store, tmp_path, no_embeddings):
    sizes = range(5, 17)  # Each ward is larger than those before it in the alphabet.
    wards = [f"ward{size:02}" for size in sizes for _ in range(size)]
    table = "".join(f"s{n},{ward}\n" for n, ward in enumerate(wards))
    (tmp_path / "wards.csv").write_text(f"speaker,ward\n{table}")
    clips = range(4 * len(wards))
    ids, speakers = [f"u{n}" for n in clips], [f"s{n // 4}" for n in clips]
    for model in ("new", "old"):
        add_vectors(store, model, "people", ids, utt2spk=speakers, speakers=tmp_path / "wards.csv")
    store.gate("new", against="old", enroll=2, group="ward", margin="30%")
    copy = store.export(tmp_path / "copy.duckdb", anonymize=True, no_embeddings=no_embeddings)

    sql = "select position, metric, units, loss, value from gate_checks order by position"
    own, sent = (each.sql(sql).to_pydict() for each in (store, Store(copy)))
    assert own["units"][1::2] == list(sizes)
    assert sent["units"][1::2] != list(sizes)
    assert sent["value"][1::2] == sent["value"][2::2] == sorted(sent["value"][1::2])
    assert (sent["position"], sent["metric"]) == (own["position"], own["metric"])
    figures = [sorted(zip(t["units"], t["metric"], t["loss"], strict=True)) for t in (own, sent)]
    assert figures[0] == figures[1]


@pytest.fixture
def private(tmp_path):
    """An empty file, as mktemp leaves it."""
    (tmp_path / "private.duckdb").touch(0o600)
    return Store(tmp_path / "private.duckdb")


@posix
def test_a_refused_first_write_keeps_the_private_file(private):
    with pytest.raises(EvalstoreError), private.db.write(create=True):
        raise EvalstoreError("Refused.")
    assert private.path.stat().st_size == 0
    add_vectors(private, "m", "people", ["a", "b"])
    assert stat.S_IMODE(private.path.stat().st_mode) == 0o600


@posix
def test_a_first_run_on_imported_results_keeps_the_file_private(private, tmp_path):
    lists = given_support.write(tmp_path / "lists", enrolled=8, strangers=8)
    private.evaluate_open_set(**lists.files, results=[str(lists.results("good", "sent"))], far=0.1)
    assert stat.S_IMODE(private.path.stat().st_mode) == 0o600
