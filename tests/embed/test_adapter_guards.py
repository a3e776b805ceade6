"""What the torch adapters refuse: unfit weights, code in a checkpoint, absent hardware."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import checkpoints
import pytest
from embed_support import cosines, embed, load, rows, vectors, with_shared_corpus

from evalstore import EvalstoreError
from evalstore.embed.model import is_out_of_memory
from evalstore.embed.spec import parse

pytestmark = pytest.mark.toolkit


def rewrite(text, change):
    """Apply ``change`` to the state dictionary in a test checkpoint of any format."""
    import torch
    from safetensors.torch import load_file, save_file

    def in_torch_file(file, *keys):
        whole = state = torch.load(file)
        for key in keys:
            state = state[key]
        change(state)
        torch.save(whole, file)

    spec = parse(text)
    source = Path(spec.source)
    if spec.toolkit == "transformers":
        state = {k: v.clone() for k, v in load_file(source / "model.safetensors").items()}
        change(state)
        save_file(state, source / "model.safetensors")
    elif spec.toolkit == "nemo":
        with tarfile.open(source) as archive:
            archive.extractall(source.with_suffix(""), filter="data")
        in_torch_file(source.with_suffix("") / "model_weights.ckpt")
        with tarfile.open(source, "w") as archive:
            archive.add(source.with_suffix(""), ".")
    elif spec.toolkit == "speechbrain":
        in_torch_file(source / "embedding_model.ckpt")
    else:
        keys = ["state_dict"] if spec.toolkit == "redimnet" else ["modules", "spk_model"]
        in_torch_file(source, *keys)


PICKLED = [checkpoints.titanet, checkpoints.ecapa, checkpoints.hub_folder, checkpoints.w2v_bert_sv]


@pytest.mark.parametrize("build", [*PICKLED, checkpoints.wavlm_sv])
@pytest.mark.parametrize("fault", ["missing", "unexpected"])
def test_weights_load_strictly(build, fault, tmp_path):
    def change(state):
        key = [key for key in sorted(state) if key.endswith("weight")][-2]
        if fault == "missing":
            del state[key]
        else:
            state[f"{key}_more"] = state[key].clone()

    text = build(tmp_path)
    rewrite(text, change)
    with pytest.raises(EvalstoreError, match=f"(?i){fault}"):
        load(text)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("build", PICKLED)
def test_a_checkpoint_cannot_run_code(build, tmp_path):
    text = build(tmp_path)
    rewrite(text, lambda state: state.update(extra=MakesFolder(tmp_path / "ran")))
    with pytest.raises(EvalstoreError, match=r"other than tensors|Weights only load failed"):
        load(text)
    assert not (tmp_path / "ran").exists()


def test_the_format_before_torch_1_6_is_read_whole_and_runs_no_code(tmp_path):
    import torch

    from evalstore.embed.adapters.torch_weights import read_checkpoint

    file, spec, grid = tmp_path / "old.pt", parse("ge2e"), torch.rand(4, 6)
    kinds = (torch.half, torch.bfloat16, torch.double, torch.long, torch.uint8, torch.bool)
    state = {str(kind): (9 * grid).to(kind) for kind in kinds}
    state |= {"view": grid.T[1:, ::2], "whole": torch.nn.Parameter(grid), "none": torch.empty(0)}
    state |= {"step": 7, "layer": torch.nn.BatchNorm1d(3).state_dict()}
    torch.save(state, file, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_checkpoint(spec, file), state, rtol=0, atol=0)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(EvalstoreError, match="cut short"):
        load(f"old=resemblyzer:{file}")
    torch.save(MakesFolder(tmp_path / "ran"), file, _use_new_zipfile_serialization=False)
    with pytest.raises(EvalstoreError, match="other than tensors"):
        read_checkpoint(spec, file)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "tag", ["!apply:os.mkdir", "!new:pathlib.Path", "!new:speechbrain.utils.fetching.pathlib.Path"]
)
def test_hyperparameters_from_a_hub_may_only_build_layers(tag, tmp_path):
    from evalstore.embed.adapters.speechbrain import refuse_foreign_code

    text = Path(parse(checkpoints.ecapa(tmp_path)).source, "hyperparams.yaml").read_text()
    spec = parse("theirs=speechbrain:somebody/model")
    refuse_foreign_code(spec, text)
    with pytest.raises(EvalstoreError, match=f"would run {tag}"):
        refuse_foreign_code(spec, f"{text}\nmore: {tag} [folder]")


def test_speechbrain_weights_that_nothing_loads_are_an_error(tmp_path):
    text = checkpoints.ecapa(tmp_path)
    file = Path(parse(text).source, "hyperparams.yaml")
    file.write_text(
        file.read_text().replace("        embedding_model: !ref <embedding_model>\n", "")
    )
    with pytest.raises(EvalstoreError, match="leaves weights unloaded"):
        load(text)


def test_unmerged_lora_weights_are_refused(tmp_path):
    text = checkpoints.w2v_bert_sv(tmp_path)
    rewrite(text, lambda state: state.update({"front.q.lora_A.weight": state["bottleneck.bias"]}))
    with pytest.raises(EvalstoreError, match="LoRA weights that are not merged"):
        load(text)


def test_an_encoder_needs_a_layer_that_it_has_and_all_of_its_own(tmp_path):
    folder = checkpoints.w2v_bert_encoder(tmp_path)
    for option in ("", ",layer=3"):
        with pytest.raises(EvalstoreError, match=r"add ,layer=N, from 0 .* to 2"):
            load(f"bert=transformers:{folder}{option}")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 1}))
    with pytest.raises(EvalstoreError, match="unexpected"):
        load(f"bert=transformers:{folder},layer=1")


def test_two_clones_in_one_process_each_run_their_own_code(tmp_path):
    first, second = (load(checkpoints.hub_folder(tmp_path / str(x), floor=x)) for x in (1e-6, 1e-2))
    crossed = load(f"crossed=redimnet:{first.spec.source},code={second.spec.option('code')}")
    assert crossed.weights_sha256 == first.weights_sha256
    assert crossed.fingerprint != first.fingerprint
    assert not crossed.reproduces(first.check_vector)


def test_absent_hardware_is_refused(store, monkeypatch):
    import torch

    with_shared_corpus(store)
    with pytest.raises(EvalstoreError, match="finds no device cuda:99"):
        embed(store, "ge2e", device="cuda:99")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "amx_bf16": False})
    for precision in ("bf16", "fp16"):
        with pytest.raises(EvalstoreError, match=f"has no {precision} arithmetic"):
            embed(store, "ge2e", device="cpu", precision=precision)
    assert rows(store, "from models") == []


@pytest.mark.parametrize("build", [*PICKLED, checkpoints.wavlm_sv])
def test_precision_is_applied_remembered_and_never_mixed(build, store, tmp_path, monkeypatch):
    import torch

    # torch emulates bf16 on any CPU: slowly, but with the same rounding.
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    with_shared_corpus(store)
    source = build(tmp_path).partition("=")[2]
    embed(store, f"half={source}", precision="bf16", enroll=1, probes=1, device="cpu")
    embed(store, "half", f"full={source}", enroll=1, probes=2, device="cpu")
    assert rows(store, "select precision from models order by model") == [("fp32",), ("bf16",)]
    half, full = vectors(store, "half"), vectors(store, "full")
    assert half != full
    assert cosines([half[key] for key in full], list(full.values())).min() > 0.98
    with pytest.raises(EvalstoreError, match="differs in precision"):
        embed(store, "half", precision="fp32", device="cpu")


def test_fp32_on_cuda_is_never_tf32_whoever_asked_for_it():
    import torch
    from speechbrain.utils.quirks import allow_tf32 as importing_speechbrain

    from evalstore.embed.adapters.torch_runtime import exact_on_cuda

    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn

    def new_switches():
        matmul.fp32_precision, cudnn.rnn.fp32_precision = "tf32", "ieee"

    for ask in (importing_speechbrain, new_switches):
        matmul.allow_tf32 = False
        ask()
        with exact_on_cuda():
            assert {each.fp32_precision for each in (matmul, cudnn.conv, cudnn.rnn)} == {"ieee"}
            assert not matmul.allow_tf32
            assert not cudnn.allow_tf32
            assert cudnn.deterministic
        assert matmul.allow_tf32
        assert cudnn.allow_tf32
        assert not cudnn.deterministic


def test_torchs_own_allocation_failure_is_recognised():
    import torch

    with pytest.raises(RuntimeError) as too_big:
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(RuntimeError) as other:
        torch.ones(2) @ torch.ones(3)
    assert is_out_of_memory(too_big.value)
    assert not is_out_of_memory(other.value)


def test_nemo_loads_quietly_with_its_telemetry_off(tmp_path):
    script = f"""
import os
from evalstore.embed.model import load_all
from evalstore.embed.spec import parse
load_all([parse({checkpoints.titanet(tmp_path)!r})], "cpu")
from nv_one_logger.training_telemetry.api import training_telemetry_provider as api
assert not api.TrainingTelemetryProvider.instance().config.enable_for_current_rank
assert os.environ["RANK"] == "0"
"""
    environment = os.environ | {"RANK": "0"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout == b""
