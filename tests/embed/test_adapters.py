"""Each adapter against its toolkit's own one-file call, on real speech."""

import importlib
import sys
import types
import warnings
from functools import partial
from pathlib import Path

import checkpoints
import numpy as np
import pytest
import soundfile
from embed_support import cosines, load, speech

from evalstore import EvalstoreError
from evalstore.embed.model import check_signals
from evalstore.embed.spec import parse

pytestmark = pytest.mark.toolkit

WAV2VEC2 = "facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module")
def clips(shared_data, tmp_path_factory):
    """WAV files of four speakers: three of one length, and a quiet one of an awkward length."""
    files = []
    for speaker, seconds, gain in ((0, 2, 1), (50, 2, 1), (100, 2, 1), (150, 3.37, 0.05)):
        files.append(tmp_path_factory.mktemp("clip") / "clip.wav")
        soundfile.write(files[-1], gain * speech(shared_data, speaker, seconds), 16000, "FLOAT")
    return files


def read(file):
    return soundfile.read(file, dtype="float32")[0]


def assert_parity(text, one_file, clips):
    """Our batch gives the toolkit's vectors, again and again, and clips differ by far more."""
    import torch

    model = load(text)
    assert model.batches
    batch = np.stack([read(file) for file in clips[:3]])
    ours = np.concatenate([model.embed(batch), model.embed(read(clips[3])[None])])
    with torch.no_grad():
        theirs = np.stack([np.asarray(one_file(file)).ravel() for file in clips])
    same, other = cosines(ours, theirs), cosines(ours, np.roll(theirs, 1, axis=0))
    print(f"{model.name}: 1 - cosine {1 - same.min():.1e}, other clips at most {other.max():.4f}")
    assert same.min() >= 0.9999
    assert other.max() < 0.999
    np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())
    np.testing.assert_array_equal(model.embed(batch), ours[:3])
    return model


def test_titanet_matches_nemo(tmp_path, clips):
    from evalstore.embed.adapters.nemo import model_class

    text = checkpoints.titanet(tmp_path)
    theirs = model_class().restore_from(parse(text).source, map_location="cpu")
    assert_parity(text, lambda file: theirs.get_embedding(str(file)), clips)


@pytest.mark.parametrize("build", [checkpoints.ecapa, checkpoints.xvector])
def test_speechbrain_models_match_speechbrain(build, tmp_path, clips):
    from speechbrain.inference.speaker import EncoderClassifier

    text = build(tmp_path)
    folder = parse(text).source
    theirs = EncoderClassifier.from_hparams(
        folder, overrides={"pretrained_path": folder}, run_opts={"device": "cpu"}
    )
    assert_parity(text, lambda file: theirs.encode_batch(theirs.load_audio(str(file))), clips)


@pytest.fixture(scope="module")
def campplus_file(tmp_path_factory):
    return parse(checkpoints.campplus_onnx(tmp_path_factory.mktemp("campplus"))).source


def test_campplus_ends_in_a_batch_norm_as_the_makers_network_does(campplus_file, clips):
    model = load(f"campp=onnx:{campplus_file},window=povey,scale=float")
    vectors = model.embed(np.stack([read(file) for file in clips[:3]]))
    assert (vectors < 0).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("options", "window", "gain"),
    [("", "hamming", 32768), (",window=povey,scale=float", "povey", 1)],
)
def test_onnx_matches_torch_on_torchaudios_fbank(options, window, gain, campplus_file, clips):
    import torch
    from torchaudio.compliance.kaldi import fbank

    network = checkpoints.campplus()

    def one_file(file):
        feats = fbank(
            torch.from_numpy(read(file))[None] * gain, num_mel_bins=80, window_type=window
        )
        return network((feats - feats.mean(dim=0))[None])

    model = assert_parity(f"campp=onnx:{campplus_file}{options}", one_file, clips)
    weights = sum(weight.numel() for weight in network.parameters())
    assert model.encoder.n_parameters == pytest.approx(weights, rel=0.03)


def test_campplus_matches_another_copy_of_the_network_on_real_weights(clips):
    import torch
    from torchaudio.compliance.kaldi import fbank

    network = checkpoints.campplus()

    def one_file(file):
        feats = fbank(torch.from_numpy(read(file))[None], num_mel_bins=80)
        return network((feats - feats.mean(dim=0))[None])

    assert_parity(f"campp=3dspeaker:{checkpoints.campplus_weights()}", one_file, clips)


def test_eres2net_gives_what_the_makers_code_gave_on_the_same_weights(tmp_path):
    model = load(checkpoints.eres2net(tmp_path))
    assert round(model.encoder.n_parameters / 1e6, 2) == 6.61  # As its makers publish it.
    # From 3D-Speaker's ERes2Net and FBank at commit 09e7806, after checkpoints.fill_by_name.
    theirs = [[10.4606, 8.3922, 7.2161, -3.6953], [12.8989, 14.4111, 7.9351, -3.6270]]
    np.testing.assert_allclose(model.embed(check_signals(2, 1, 16000))[:, :4], theirs, atol=5e-3)


def test_3dspeakers_checkpoints_are_loaded_strictly(tmp_path):
    import torch

    state, file = torch.load(checkpoints.campplus_weights(), "cpu"), tmp_path / "mine.bin"
    del state["head.layer2.1.bn2.running_var"]
    for content, message in ((state, "1 missing"), ({"a": torch.ones(1)}, "neither CAM")):
        torch.save(content, file)
        with pytest.raises(EvalstoreError, match=message):
            load(f"mine=3dspeaker:{tmp_path}")


def test_ge2e_matches_resemblyzer(clips, monkeypatch):
    # The package imports a voice detector that no longer works. Nothing here calls it.
    monkeypatch.setitem(sys.modules, "webrtcvad", types.ModuleType("webrtcvad"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        theirs = importlib.import_module("resemblyzer")
    # torch itself reads the package's old format only with this.
    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
        encoder = theirs.VoiceEncoder("cpu", verbose=False)

    def one_clip(samples):
        return encoder.embed_utterance(theirs.normalize_volume(samples, -30, increase_only=True))

    model = assert_parity("ge2e", lambda file: one_clip(read(file)), clips)
    # Around the lengths at which a last, partly empty piece is kept.
    for n_samples in (8000, 25600, 31519, 31520, 37919, 37920, 43840):
        samples = read(clips[3])[:n_samples]
        assert cosines(model.embed(samples[None]), [one_clip(samples)]) > 0.99999


@pytest.mark.parametrize("toolkit", ["redimnet", "redimnet2"])
def test_a_hub_folder_matches_torch_hub(toolkit, tmp_path, clips):
    import torch

    text = checkpoints.hub_folder(tmp_path, toolkit)
    spec = parse(text)
    theirs = torch.hub.load(spec.option("code"), "pretrained", spec.source, source="local").eval()
    for name in [name for name in sys.modules if name.startswith("small_net")]:
        del sys.modules[name]
    assert_parity(text, lambda file: theirs(torch.from_numpy(read(file))[None]), clips)


def documented_call(kind, source, file, **options):
    import transformers

    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    inputs = extractor(read(file), sampling_rate=16000, return_tensors="pt", **options)
    return kind(**inputs, output_hidden_states=True), inputs


def test_wavlm_sv_matches_transformers(tmp_path, clips):
    from transformers import WavLMForXVector

    text = checkpoints.wavlm_sv(tmp_path)
    folder = parse(text).source
    call = partial(documented_call, WavLMForXVector.from_pretrained(folder), folder)
    assert_parity(text, lambda file: call(file)[0].embeddings, clips)


def test_an_encoder_from_the_hub_matches_transformers(clips):
    import torch
    from transformers import AutoModel

    text = f"w2v=transformers:{WAV2VEC2},layer=3,pooling=mean+std"
    folder = load(text).encoder.files[0].parent
    call = partial(documented_call, AutoModel.from_pretrained(folder), folder)

    def one_file(file):
        frames = call(file)[0].hidden_states[3][0]
        return torch.cat([frames.mean(dim=0), frames.std(dim=0, correction=0)])

    model = assert_parity(text, one_file, clips)
    assert len(model.encoder.revision) == 40
    assert str(model.pinned) == f"{text},revision={model.encoder.revision}"


@pytest.mark.parametrize("layer", [0, 1, 3])
def test_an_encoder_is_pooled_without_its_padding(layer, tmp_path, clips):
    from transformers import AutoModel

    folder = checkpoints.w2v_bert_encoder(tmp_path, layers=3)
    call = partial(documented_call, AutoModel.from_pretrained(folder), folder)
    assert not call(clips[3])[1].attention_mask.all()

    def one_file(file):
        output, inputs = call(file)
        return output.hidden_states[layer][inputs.attention_mask.bool()].mean(dim=0)

    assert_parity(f"bert=transformers:{folder},layer={layer}", one_file, clips)


def test_whisper_hears_all_of_the_audio_and_none_of_its_padding(tmp_path, clips):
    import torch
    import transformers

    sizes = {"d_model": 24, "encoder_layers": 2, "decoder_layers": 1, "max_source_positions": 150}
    torch.manual_seed(0)
    config = transformers.WhisperConfig(**sizes, init_std=0.3)
    whole = transformers.WhisperForConditionalGeneration(config).eval()
    whole.save_pretrained(tmp_path)
    extractor = transformers.WhisperFeatureExtractor(chunk_length=3)
    extractor.save_pretrained(tmp_path)

    def one_file(file):
        frames = []
        for piece in filter(len, np.split(read(file), [48000])):
            inputs = extractor(piece, sampling_rate=16000, return_tensors="pt")
            frames.append(whole.model.encoder(**inputs)[0][0, : round(len(piece) / 320)])
        return torch.cat(frames).mean(dim=0)

    assert_parity(f"whisper=transformers:{tmp_path},layer=2", one_file, clips)


def test_w2v_bert_sv_matches_the_encoder_under_a_plain_head(tmp_path, clips):
    import torch
    from transformers import Wav2Vec2BertModel

    text = checkpoints.w2v_bert_sv(tmp_path)
    spec = parse(text)
    folder = Path(spec.option("encoder"))
    call = partial(documented_call, Wav2Vec2BertModel.from_pretrained(folder), folder)
    state = {k: v.numpy() for k, v in torch.load(spec.source)["modules"]["spk_model"].items()}

    def dense(name, x):
        return x @ state[f"{name}.weight"].squeeze().T + state[f"{name}.bias"]

    def norm(name, x, mean, variance):
        return (x - mean) / np.sqrt(variance + 1e-5) * state[f"{name}.weight"] + state[
            f"{name}.bias"
        ]

    def one_file(file):
        parts = []
        for index, hidden in enumerate(call(file, padding=False)[0].hidden_states):
            name = f"adapter_layers.{index}"
            x = dense(f"{name}.0", hidden[0].numpy())
            x = norm(f"{name}.1", x, x.mean(1, keepdims=True), x.var(1, keepdims=True))
            parts.append(dense(f"{name}.3", x.clip(0)))
        frames, name = np.hstack(parts), "pooling.attention"
        running = state[f"{name}.2.running_mean"], state[f"{name}.2.running_var"]
        scores = norm(f"{name}.2", dense(f"{name}.0", frames).clip(0), *running)
        weights = np.exp(dense(f"{name}.3", scores))
        mean = np.average(frames, 0, weights)
        deviation = np.sqrt(np.average((frames - mean) ** 2, 0, weights).clip(1e-5))
        return dense("bottleneck", np.concatenate([mean, deviation]))

    assert_parity(text, one_file, clips)
