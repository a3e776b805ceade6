"""Naming models, and keeping the vectors of two models from under one name."""

import hashlib
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import checkpoints
import numpy as np
import pytest
from embed_support import (
    WINDOWS,
    embed,
    first_samples,
    load,
    plugin,
    rows,
    vectors,
    with_shared_corpus,
)

from evalstore import EvalstoreError
from evalstore.embed import registry
from evalstore.embed.model import load_all
from evalstore.embed.resolving import resolve
from evalstore.embed.spec import parse


@pytest.fixture
def corpus(store):
    return with_shared_corpus(store)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ecappa", "no model named 'ecappa'. Did you mean ecapa?"),
        ("model.onnx", "write NAME=TOOLKIT:SOURCE"),
        ("onnx:/m.onnx", "needs a name of your choice"),
        ("mine=onnx:", "needs a source"),
        ("mine=kaldi:/m.raw", "'kaldi' is no toolkit"),
        ("my model=onnx:/m.onnx", "a name is made of"),
        ("=mfcc", "a name is made of"),
        ("wespeaker=onnx:/m.onnx", "kept for the published model"),
        ("TitaNet=nemo:/m.nemo", "kept for the published model"),
        ("ecapa=mfcc", "kept for the published model"),
        ("wespeaker,window=povey", "Other settings make another model"),
        ("mfcc,kind=trained", "takes no option 'kind'"),
        ("mine=onnx:/m.onnx,windw=povey", "takes no option 'windw'"),
        ("mine=onnx:/m.onnx,revision=v1", "takes no option 'revision'"),
        ("mine=onnx:/m.onnx,window=hann", "Use one of: hamming"),
        ("mine=onnx:/m.onnx,mels=many", "a whole number"),
        ("mine=onnx:/m.onnx,rate=16000000000", "4000 to 384000"),
        ("mine=onnx:~no-such-user/m.onnx", "m.onnx does not exist"),
        (f"mine=onnx:a/{'b' * 300}.onnx/c", "does not"),
        (plugin(rate=16), "its rate is 16"),
        (plugin(rate="16k"), "its rate is '16k'"),
        ("mine=onnx:/m.onnx,cmn=no,cmn=yes", "sets an option twice"),
        ("mine=onnx:/m.onnx,precision=fp16", "cannot be switched to fp16"),
        ("mine=onnx:/no/such.onnx", "/no/such.onnx does not exist"),
        (f"mine=onnx:{__file__}", "does not load"),
        ("mine=python:no_such_module:load", "No module named 'no_such_module'"),
        ("mine=python:math:nothing", "defines no 'nothing'"),
        ("mine=python:math:pi", "gives a float"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "plugin",
)
def test_a_bad_model_stops_the_command_before_anything_is_written(text, message, store, corpus):
    before = store.path.read_bytes()
    with pytest.raises(EvalstoreError, match=re.escape(message)):
        embed(store, "ltas", text)
    assert store.path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "Use cpu, cuda"),
        ({"device": "mps"}, "onnxruntime cannot use mps"),
        ({"batch_size": 0}, "batch-size 0"),
        ({"precision": "int8"}, "fp32, bf16, fp16"),
        ({"costs": True}, "once, again, never"),
    ],
)
def test_bad_options_are_refused(options, message, store, corpus, tmp_path):
    with pytest.raises(EvalstoreError, match=message):
        embed(store, checkpoints.small_onnx(tmp_path), **options)


def test_one_name_cannot_go_to_two_models():
    assert len(resolve(["mfcc", "mfcc"], {})) == 1
    with pytest.raises(EvalstoreError, match="given to two models"):
        resolve(["a=mfcc", "a=ltas"], {})


def test_a_folder_never_stands_in_for_a_published_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repository = registry.PUBLISHED["ecapa"].source
    Path(repository).mkdir(parents=True)
    assert parse("ecapa").on_hub
    assert parse(f"mine=ecapa:{repository}").source == str(tmp_path / repository)


def test_provenance_is_stored_and_a_bare_name_resumes(store, corpus, tmp_path, monkeypatch):
    checkpoints.small_onnx(tmp_path)
    monkeypatch.chdir(tmp_path)
    embed(store, "tuned=wespeaker:small.onnx,window=povey", probes=2)
    monkeypatch.chdir(corpus)
    assert embed(store, "tuned")[0]["embedded"] == 8
    [row] = store.sql("from models").to_pylist()
    weights = (tmp_path / "small.onnx").read_bytes()
    assert row["weights_sha256"] == hashlib.sha256(weights).hexdigest()
    assert (row["checkpoint_bytes"], row["n_parameters"], row["dim"]) == (len(weights), 1280, 16)
    assert (row["kind"], row["precision"]) == ("trained", "fp32")
    assert '"window": "povey"' in row["frontend"]
    assert row["licence"] is row["training_data"] is None
    [(runtime, versions)] = rows(store, "select distinct runtime, versions from embed_jobs")
    assert runtime == "onnxruntime"
    assert f"numpy {np.__version__}" in versions


def test_declared_facts_are_stored_and_untrained_sticks(store, corpus, tmp_path):
    spec = checkpoints.small_onnx(tmp_path)
    embed(store, f"{spec},kind=untrained,licence=MIT,training_data=Ours+Theirs", "mfcc", "ltas")
    embed(store, spec)
    assert rows(store, "select kind, licence, training_data from models order by added_at") == [
        ("untrained", "MIT", ["Ours", "Theirs"]),
        *[("baseline", "no weights", [])] * 2,
    ]


def test_a_stored_model_takes_further_options_by_its_name(store, corpus, tmp_path):
    embed(store, f"mine={checkpoints.small_onnx(tmp_path).partition('=')[2]}")
    assert [row["embedded"] for row in embed(store, "mine,licence=MIT")] == [0]
    embed(store, "mine")
    assert rows(store, "select model, licence from models") == [("mine", "MIT")]
    with pytest.raises(EvalstoreError, match="differs in front end"):
        embed(store, "mine,window=hanning")


@pytest.mark.parametrize("external", [False, True])
def test_changed_weights_under_an_old_name_are_refused(external, store, corpus, tmp_path):
    embed(store, checkpoints.small_onnx(tmp_path, external=external), probes=2)
    before = vectors(store, "small")
    checkpoints.small_onnx(tmp_path, seed=1, external=external)
    with pytest.raises(EvalstoreError, match="differs in weights from"):
        embed(store, "small")
    assert vectors(store, "small") == before


def test_another_front_end_is_another_model(store, corpus, tmp_path):
    spec = checkpoints.small_onnx(tmp_path)
    options = ["", ",window=povey", ",cmn=no", ",cmn=no,scale=float", ",rate=8000"]
    models = [load(spec + option) for option in options]
    for first, second in combinations(models, 2):
        assert first.fingerprint != second.fingerprint
        assert not np.allclose(first.check_vector, second.check_vector, atol=1e-3)
    embed(store, spec)
    with pytest.raises(EvalstoreError, match="differs in front end from"):
        embed(store, spec + options[1])


def test_a_moved_checkpoint_is_the_same_model(store, corpus, tmp_path):
    embed(store, checkpoints.small_onnx(tmp_path), probes=2)
    moved = (tmp_path / "small.onnx").rename(tmp_path / "best, final.onnx")
    with pytest.raises(EvalstoreError, match="Say where it is: small=onnx:"):
        embed(store, "small")
    assert embed(store, f"small=onnx:{moved},window=hamming")[0]["embedded"] == 8
    assert embed(store, "small")[0]["embedded"] == 0


def test_a_path_may_look_like_options(store, corpus, tmp_path, monkeypatch):
    folder = tmp_path / "lr=0.1,mels=40,seed=3"
    folder.mkdir()
    checkpoints.small_onnx(folder)
    (folder / "mine.py").write_text("from embed_support import plugin\nmodel = plugin()")
    monkeypatch.chdir(folder)
    embed(store, "a=onnx:small.onnx,window=povey", f"b=python:{folder}/mine.py:model", probes=2)
    assert [row["embedded"] for row in embed(store, "a", "b")] == [8, 8]


def test_a_plugin_may_give_one_file_and_one_corpus_without_a_list(store, corpus):
    single = plugin(name="single", weights=__file__, training_data="VoxCeleb2", version=1)
    listed = plugin(name="listed", weights=[__file__], training_data=["VoxCeleb2"])
    embed(store, single, listed, precision="fp32")
    query = "select list(training_data) from models group by fingerprint"
    assert rows(store, query) == [([["VoxCeleb2"]] * 2,)]


@pytest.mark.parametrize(
    ("shape", "message"), [(("B", 200, 80), "any number of frames"), (("B", "T", 40), ",mels=40")]
)
def test_an_onnx_file_of_another_shape_is_explained(shape, message, tmp_path):
    with pytest.raises(EvalstoreError, match=message):
        load(checkpoints.small_onnx(tmp_path, shape=shape))


def test_an_onnx_file_fixed_to_one_window_runs(store, corpus, tmp_path):
    spec = checkpoints.small_onnx(tmp_path, shape=(1, "T", 80))
    assert embed(store, spec)[0]["embedded"] == WINDOWS


def test_code_that_changed_without_saying_so_is_refused(store, corpus):
    embed(store, plugin(), probes=2)
    with pytest.raises(EvalstoreError, match="gives other vectors than"):
        embed(store, plugin(lambda windows: windows[:, 200:208]))
    with pytest.raises(EvalstoreError, match="does not know how to make more"):
        embed(store, "mine")


def test_a_model_that_leaks_across_its_batch_gets_windows_singly(store, corpus):
    leaky = plugin(lambda windows: first_samples(windows) / np.abs(windows).max(), name="leaky")
    right = plugin(lambda windows: first_samples(windows) / np.abs(windows).max(1, keepdims=True))
    embed(store, leaky, right, batch_size=8)
    assert vectors(store, "leaky") == vectors(store, "mine")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda windows: np.random.default_rng().random((len(windows), 8)),
            "two different vectors",
        ),
        (lambda windows: np.zeros((len(windows), 8)), "zero or not finite"),
        (lambda windows: windows[:, :8, None], "one vector per window"),
        (lambda windows: windows[:, ::100], "pool over time"),
    ],
)
def test_a_model_that_cannot_be_right_is_refused(function, message, store, corpus):
    with pytest.raises(EvalstoreError, match=message):
        embed(store, plugin(function))
    assert vectors(store, "mine") == {}


def test_the_documented_plug_in_works_as_a_file_and_an_entry_point(store, corpus, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    folder = store.path.parent / "site"
    (folder / "spectra-1.dist-info").mkdir(parents=True)
    (folder / "spectra.py").write_text(re.search(r"```python\n(# spectra.*?)```", manual, re.S)[1])
    (folder / "spectra-1.dist-info/METADATA").write_text("Name: spectra\nVersion: 1\n")
    points = "[evalstore.models]\nspectra = spectra:load\n"
    (folder / "spectra-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(folder)
    assert "spectra" in store.models()["model"].to_pylist()
    embed(store, "spectra", f"file=python:{folder}/spectra.py:load")
    assert len(vectors(store, "file")) == WINDOWS
    assert vectors(store, "file") == vectors(store, "spectra")


def test_models_lists_the_published_and_the_stored(store, cli, tmp_path):
    listed = {row["model"]: row for row in store.models().to_pylist()}
    assert not store.path.exists()
    assert "LibriSpeech" in listed["titanet"]["training_data"]
    assert listed["mfcc"]["installed"]
    with_shared_corpus(store)
    embed(store, checkpoints.small_onnx(tmp_path) + ",kind=untrained", plugin())
    store.sql("update models set spec = 'of-a-later-release' where model = 'mine'", write=True)
    output = cli("models").stdout
    assert "small (onnx, untrained, installed, in the store)" in output
    assert "mine (in the store)" in output


def test_the_core_path_imports_no_toolkit_and_turns_telemetry_off(store, corpus):
    script = f"""
import os, sys
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "0"
from evalstore import Store
store = Store({str(store.path)!r})
store.models()
store.embed("mfcc", seconds=1, costs="never")
assert not {{"torch", "onnxruntime", "transformers"}} & set(sys.modules)
from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_onnx_asks_cuda_for_exact_and_untimed_kernels(tmp_path, monkeypatch):
    import onnxruntime as ort

    asked, session = [], ort.InferenceSession
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(ort, "preload_dlls", lambda: asked.append("libraries"))
    monkeypatch.setattr(
        ort,
        "InferenceSession",
        lambda *a, providers: asked.append(providers[0]) or session(*a, providers=providers[1:]),
    )
    with pytest.raises(EvalstoreError, match="cannot use cuda:1"):
        load_all([parse(checkpoints.small_onnx(tmp_path))], "cuda:1")
    options = {"device_id": 1, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
    assert asked == ["libraries", ("CUDAExecutionProvider", options)]
