"""Checkpoints as a series: their steps, one decoding, one in memory, and going on later."""

import errno
import gc
import re
import shutil
import signal
import sys
import weakref
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import checkpoints
import generated
import numpy as np
import onnx
import pytest
from embed_support import PLAN_WORDS, WINDOWS, embed, plugin, rows, vectors, with_shared_corpus

from evalstore import EvalstoreError, Store
from evalstore.embed import audio_cache, costs, decoding, stopwatch
from evalstore.embed.resolving import resolve


@pytest.fixture(autouse=True)
def _in_an_odd_folder(store, tmp_path, monkeypatch):
    with_shared_corpus(store)
    (tmp_path / "[old] lr=0.1,bs=32" / "ckpts").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "[old] lr=0.1,bs=32")


def save(**seeds):
    for name, seed in seeds.items():
        checkpoints.small_onnx(".", seed)
        Path("small.onnx").replace(f"ckpts/{name}.onnx")


def found(source, names):
    for name in names.split():
        Path("ckpts", name).parent.mkdir(exist_ok=True)
        Path("ckpts", name).touch()
    specs = resolve([f"exp={source}"], {}, whole_series=True)
    return {spec.name: spec.checkpoint.partition("ckpts/")[2] for spec in specs}


LIGHTNING = "python:mine:load,checkpoint=ckpts"


@pytest.mark.parametrize(
    ("source", "steps", "left_out"),
    [
        ("onnx:ckpts/", {2: "model_2.onnx", 10: "model_10.onnx"}, "avg_5.onnx model.onnx"),
        ("onnx:ckpts", {7: "resnet34_007.onnx", 8: "resnet34_008.onnx"}, "best_model_8.onnx"),
        ("onnx:ckpts/model_1*.onnx", {1: "model_1.onnx", 12: "model_12.onnx"}, ""),
        ("onnx:ckpts/run_2_*.onnx", {5: "run_2_5.onnx"}, ""),
        ("onnx:ckpts/*_{step}k*.onnx", {5: "a_1_5k_0.3.onnx"}, "a_1_5k_best.onnx"),
        ("onnx:ckpts/best-*.onnx", {3: "best-3.onnx"}, ""),
        ("onnx:ckpts/*/net.onnx", {4: "epoch4/net.onnx"}, "last/net.onnx"),
        ("nemo:ckpts", {n: f"a--val_loss=0.{n}1-epoch={n}.nemo" for n in (3, 4)}, "a.nemo"),
        (LIGHTNING, {1200: "epoch=3-step=1200.ckpt"}, "last.ckpt"),
        (f"{LIGHTNING}/epoch={{step}}-*", {3: "epoch=3-step=1200.ckpt"}, ""),
        (f"{LIGHTNING}/*/e.ckpt", {10: "CKPT-EPOCH-10-00/e.ckpt"}, ""),
    ],
)
def test_steps_come_from_the_names(source, steps, left_out, caplog):
    caplog.set_level("INFO", "evalstore")
    got = found(source, " ".join([*steps.values(), left_out]))
    assert list(got.items()) == [(f"exp@{step}", name) for step, name in steps.items()]
    said = [message.partition(": ")[2] for message in caplog.messages]
    assert said == [", ".join(left_out.split()) + "."] * bool(left_out)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("run_1_10.onnx run_1_20.onnx", "may be 1 or 10. Give a pattern"),
        ("run_1_10.onnx run_1_20.onnx", "such as 'run_*_{step}.onnx'"),
        ("model_1.onnx model_01.onnx", "model_01.onnx and model_1.onnx are both step 1"),
        ("small_1.onnx large_2.onnx", "are not named alike"),
        ("epoch=1.onnx step=900.onnx", "are not named alike"),
        ("resnet34.onnx resnet50.onnx", "no step can be read from resnet34.onnx, resnet50.onnx"),
        ("m_5k.onnx m_0.25.onnx", "For one model, name its own path"),
    ],
)
def test_unclear_steps_are_refused(names, message):
    with pytest.raises(EvalstoreError, match=re.escape(message)):
        found("onnx:ckpts", names)


def test_folders_as_checkpoints(caplog):
    caplog.set_level("INFO", "evalstore")
    names = "checkpoint-500/config.json checkpoint-1000/config.json checkpoint-3.log"
    assert list(found("transformers:ckpts", names)) == ["exp@500", "exp@1000"]
    assert list(found("transformers:ckpts", "config.json")) == ["exp"]
    assert "checkpoint-*" in caplog.text
    with pytest.raises(EvalstoreError, match=r"Rename such folders to CKPT\+STEP"):
        found("speechbrain:ckpts", "CKPT+2026-01-02+03-04-05+00/CKPT.yaml")


def test_a_series_gives_each_checkpoints_own_vectors_and_goes_on(store, cli):
    save(model_1=1, model_2=2, model_10=2, best=3)
    said = cli("embed", "exp=onnx:ckpts/,window=povey,licence=MIT", *PLAN_WORDS, "--costs=never")
    assert said.stdout == "exp (3 checkpoints, steps 1 to 10): 72 windows embedded on cpu.\n"
    assert "best.onnx" in said.stderr
    assert rows(store, "select count(distinct job_id) from embed_jobs") == [(1,)]
    save(model_11=4)
    Path("ckpts/model_1.onnx").unlink()
    done = [(row["model"], row["embedded"], row["device"]) for row in embed(store, "exp")]
    assert done == [("exp@2", 0, "cpu"), ("exp@10", 0, None), ("exp@11", WINDOWS, "cpu")]
    embed(store, *(f"m{n}=onnx:ckpts/model_{n}.onnx,window=povey" for n in (2, 11)))
    assert vectors(store, "exp@2") == vectors(store, "exp@10") == vectors(store, "m2")
    assert vectors(store, "exp@11") == vectors(store, "m11") != vectors(store, "m2")
    assert [row["embedded"] for row in embed(store, "exp@10", seconds=0.5)] == [WINDOWS]
    later = cli("embed", "exp", *PLAN_WORDS, "--seconds=0.5", "--costs=never")
    assert "48 windows embedded on cpu, 96 already done" in later.stdout
    assert "not among the checkpoints found: exp@1." in later.stderr


def test_a_series_has_one_label_one_row_and_one_drop(store, cli):
    save(model_1=1, model_2=2)
    embed(store, "exp=onnx:ckpts,licence=MIT", "mfcc")
    Path("ckpts/model_1.onnx").unlink()
    embed(store, "exp=onnx:ckpts,training_data=Ours", plugin(name="exp@3"), plugin(name="exp2@1"))
    labels = "select distinct licence, training_data from models where model like 'exp@%'"
    assert rows(store, labels) == [("MIT", ["Ours"])]
    info = store.info()["models"].select(["model", "checkpoints", "vectors"]).to_pylist()
    assert [tuple(row.values()) for row in info] == [
        ("exp", 3, 72),
        ("mfcc", None, 24),
        ("exp2", 1, 24),
    ]
    listed = cli("models").stdout
    assert ("a series of 3 checkpoints" in listed, "exp@" in listed) == (True, False)
    cli("drop", "model", "exp")
    assert rows(store, "select distinct model from embeddings order by all") == [
        ("exp2@1",),
        ("mfcc",),
    ]


def test_a_run_on_one_checkpoint_keeps_the_whole_series(tmp_path):
    store = generated.fill(Store(tmp_path / "runs.duckdb"), 8, {"exp@1": 1.0, "exp@2": 1.0})
    run = store.evaluate_open_set(models="exp@2", protocol="holdout", splits=1)
    with pytest.raises(EvalstoreError, match="--with-runs"):
        store.drop("model", "exp")
    assert len(rows(store, "from models")) == 2
    assert store.drop("model", "exp", with_runs=True) == [run]
    assert rows(store, "from models") == []


def test_an_unknown_models_error_lists_a_series_once(tmp_path):
    models = dict.fromkeys(["plain", "exp@5", "exp@10", "exp@200"], 1.0)
    store = generated.fill(Store(tmp_path / "many.duckdb"), 6, models)
    with pytest.raises(EvalstoreError, match=r"has: exp@5 to exp@200, plain\.$"):
        store.evaluate_open_set(models="plane")
    with pytest.raises(EvalstoreError, match=r"has: exp@10, exp@200, exp@5, plain\.$"):
        store.evaluate_open_set(models="exp@7")


def test_changed_weights_and_clashing_names_are_refused(store):
    save(model_1=1)
    assert embed(store, "one=onnx:ckpts")[0]["model"] == "one"
    save(model_2=2)
    embed(store, "exp=onnx:ckpts")
    before = vectors(store, "exp@2")
    for request, message in [
        ("one", "cannot name both a single model and a series"),
        ("exp=onnx:ckpts/model_1.onnx", "cannot name both a single model and a series"),
        ("exp=onnx:ckpts,window=povey", "differs in front end"),
        ("exp@3=onnx:ckpts/*.onnx", "no checkpoint of step 3"),
        ("new=onnx:ckpts/*.pt", "no checkpoint matches"),
        ("ecapa=onnx:ckpts", "kept for the published model"),
        ("ecapa@1=onnx:ckpts/model_1.onnx", "kept for the published model"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            embed(store, request)
    with pytest.raises(EvalstoreError, match="Name one, such as exp@2"):
        store.enroll("ann", next(store.path.parent.glob("*")), model="exp", seconds=1)
    save(model_2=3)
    with pytest.raises(EvalstoreError, match="'exp@2': it differs in weights"):
        embed(store, "exp")
    assert vectors(store, "exp@2") == before


def diverge(name):
    network = onnx.load(f"ckpts/{name}.onnx")
    network.graph.initializer[0].raw_data = np.full((80, 16), np.nan, np.float32).tobytes()
    onnx.save(network, f"ckpts/{name}.onnx")


@pytest.mark.parametrize("step", [1, 2])
def test_a_diverged_checkpoint_fails_on_every_window_and_stops_nothing(
    step, store, cli, tmp_path, monkeypatch
):
    measured = []
    monkeypatch.setattr(costs, "_measure", lambda subject, _: measured.append(subject.name))
    save(model_1=1, model_2=2, model_3=3)
    diverge(f"model_{step}")
    said = cli("embed", "exp=onnx:ckpts/", *PLAN_WORDS)
    assert f"{2 * WINDOWS} windows embedded on cpu, {WINDOWS} failed" in said.stdout
    assert said.stderr.count("has diverged") == said.stderr.count(f"exp@{step} has diverged") == 1
    assert measured == [f"exp@{3 - step}"]
    failures = "select model, reason, count(*) from embedding_failures group by all"
    assert rows(store, failures) == [(f"exp@{step}", "diverged checkpoint", WINDOWS)]
    later = [(row["embedded"], row["failed"]) for row in embed(store, "exp", seconds=0.5)]
    assert later == [(0, WINDOWS) if n == step else (WINDOWS, 0) for n in (1, 2, 3)]
    cli("check")
    cli("export", tmp_path / "copy.duckdb")
    cli("merge", tmp_path / "copy.duckdb")
    for alone in (
        lambda: embed(store, f"one=onnx:ckpts/model_{step}.onnx"),
        lambda: store.audit(f"exp@{step}"),
    ):
        with pytest.raises(EvalstoreError, match="zero or not finite"):
            alone()


def test_a_received_store_does_not_choose_what_a_series_loads(store, monkeypatch, tmp_path):
    save(model_1=1, model_2=2)
    embed(store, "exp=onnx:ckpts")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user"))
    with pytest.raises(EvalstoreError, match="have not loaded on this machine"):
        embed(store, "exp")


def test_one_checkpoint_is_measured_for_all(store, monkeypatch):
    measured = []
    monkeypatch.setattr(
        costs,
        "_measure",
        lambda subject, _: measured.append(subject) or {"n_timings": len(measured)},
    )
    save(model_1=1, model_2=2)
    embed(store, "exp=onnx:ckpts", costs="once")
    save(model_3=3)
    embed(store, "exp", plugin(name="exp@4"), costs="once")
    timings = "select list(n_timings order by model) from model_costs"
    assert rows(store, timings) == [([1, 1, 1, 2],)]
    embed(store, "exp", costs="again")
    assert rows(store, timings) == [([3, 3, 3, 2],)]
    monkeypatch.setattr(stopwatch, "speed", lambda model, _: {"n_timings": model.dim})
    stopwatch._main(measured[-1].source, "cpu", "0", "0", "figures.json")
    assert '"n_timings": 16' in Path("figures.json").read_text()


@pytest.fixture
def counted(monkeypatch):
    """Five checkpoints of a plug-in, and counts of what is decoded, loaded and alive."""
    seen = SimpleNamespace(decoded=Counter(), alive=weakref.WeakSet(), loads=[], before=dict)
    read = decoding.read_spans

    def read_spans(path, spans, rate, channel):
        seen.decoded.update((path, span, rate) for span in spans)
        return read(path, spans, rate, channel)

    class Network:
        def __init__(self, file):
            self.start, self.cycle = int(Path(file).read_text()), self

        def __call__(self, windows):
            if windows.shape[1] == 16000 and self.start == 3:
                seen.before()
            return windows[:, self.start : self.start + 8]

    def load(device, checkpoint):
        seen.alive.add(network := Network(checkpoint))
        seen.loads.append(len(seen.alive))
        return plugin(network)

    for step in range(1, 6):
        Path(f"ckpts/epoch={step}-step={step}00.ckpt").write_text(str(step))
    monkeypatch.setattr(decoding, "read_spans", read_spans)
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(load=load))
    gc.disable()
    yield seen
    gc.enable()


def assert_complete(store):
    """Each checkpoint's vectors are the samples one further on than the last one's."""
    found = [vectors(store, f"exp@{step}00") for step in range(1, 6)]
    matrices = np.array([[each[key] for key in found[0]] for each in found])
    assert len(np.unique(matrices[0], axis=0)) >= WINDOWS
    assert (matrices[:-1, :, 1:] == matrices[1:, :, :-1]).all()


@pytest.mark.parametrize(("free_bytes", "n_parts"), [(10**12, 1), (4 * 12 * 64000, 2)])
def test_one_decoding_and_one_checkpoint_in_memory(
    free_bytes, n_parts, store, counted, monkeypatch
):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes))
    sizes, clear = [], audio_cache.AudioCache.clear
    monkeypatch.setattr(
        audio_cache.AudioCache, "clear", lambda self: sizes.append(self._size) or clear(self)
    )
    done = embed(store, f"exp={LIGHTNING}", "mfcc")
    assert [row["embedded"] for row in done] == [WINDOWS] * 6
    assert list(counted.decoded.values()) == [1] * WINDOWS
    assert counted.loads == [1] * 5 * n_parts
    assert max(sizes) == WINDOWS * 64000 / n_parts
    assert_complete(store)


def test_degraded_windows_and_other_rates_are_decoded_once_too(store, counted):
    models = (plugin(rate=8000), f"exp={LIGHTNING}")
    embed(store, *models, condition="noise:10")
    assert counted.decoded.total() == 2 * WINDOWS + 16
    assert len(vectors(store, "exp@500")) == WINDOWS + 16
    assert_complete(store)


def test_ctrl_c_leaves_no_audio_and_the_series_carries_on(store, counted, monkeypatch):
    files, make = [], audio_cache.tempfile.TemporaryFile
    monkeypatch.setattr(
        audio_cache.tempfile, "TemporaryFile", lambda **kw: files.append(make(**kw)) or files[-1]
    )
    beside = set(store.path.parent.iterdir())
    counted.before = lambda: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        embed(store, f"exp={LIGHTNING}")
    assert [file.closed for file in files] == [True]
    assert set(store.path.parent.iterdir()) == beside
    counted.before = dict
    assert [row["embedded"] for row in embed(store, "exp")] == [0, 0, *[WINDOWS] * 3]
    assert_complete(store)


def test_a_full_disk_costs_only_time(store, counted, monkeypatch, caplog):
    def full(**_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(audio_cache.tempfile, "TemporaryFile", full)
    embed(store, f"exp={LIGHTNING}")
    assert caplog.text.count("Disk quota exceeded") == 1
    assert_complete(store)


def test_a_plugin_must_take_its_checkpoint(store, counted):
    sys.modules["mine"].load = lambda device: plugin()
    with pytest.raises(EvalstoreError, match=r"Define it as load\(device, checkpoint\)"):
        embed(store, f"exp={LIGHTNING}")


@pytest.mark.toolkit
def test_speechbrains_own_checkpoints(store):
    import torch
    from hyperpyyaml import load_hyperpyyaml
    from speechbrain import Brain
    from speechbrain.utils.checkpoints import Checkpointer

    embed(store, checkpoints.ecapa(Path.cwd()))
    network = load_hyperpyyaml(Path("ecapa/hyperparams.yaml").read_text())["embedding_model"]
    network.load_state_dict(torch.load("ecapa/embedding_model.ckpt"))
    saver = Checkpointer("ckpts", {"embedding_model": network})
    brain = Brain({"network": network}, checkpointer=saver, run_opts={"device": "cpu"})
    for brain.optimizer_step in (40, 80):
        saver.save_checkpoint()
        network.fc.conv.bias.data += 1
    with pytest.raises(EvalstoreError, match=",hparams=FILE"):
        embed(store, "exp=speechbrain:ckpts")
    embed(store, "exp=speechbrain:ckpts,hparams=ecapa/hyperparams.yaml")
    assert [row["embedded"] for row in embed(store, "exp")] == [0, 0]
    whole, first, second = (
        np.array([vector for _, vector in sorted(vectors(store, name).items())])
        for name in ("random-ecapa", "exp@40", "exp@80")
    )
    np.testing.assert_allclose([first, second], [whole, whole + 1], atol=1e-4)
