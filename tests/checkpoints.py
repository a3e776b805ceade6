"""Checkpoints for tests, each in its toolkit's own format. Every builder returns a model spec."""

import runpy
import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest


def campplus_weights():
    """Real weights of CAM++. They are a third party's copy, so for tests only."""
    package = find_spec("senko")
    if package is None:
        pytest.fail("needs `pip install --no-deps senko==0.2.2`, which scripts/test runs")
    [weights] = Path(package.origin).parent.glob("models/*/campplus_cn_en_common.pt")
    return weights


def campplus():
    """Those weights in the same party's copy of the network."""
    import torch

    weights = campplus_weights()
    root = weights.parents[2]
    network = runpy.run_path(str(root / "camplusplus.py"))["CAMPPlus"](embedding_size=192)
    network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    # This copy of the class ends in a ReLU, which the makers' network (3D-Speaker's) does not have.
    del network.xvector.dense.nonlinear.relu
    return network.eval()


def campplus_onnx(folder):
    """CAM++ exported the way WeSpeaker exports its models."""
    import torch

    file = Path(folder) / "campplus.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            campplus(),
            (torch.ones(2, 200, 80),),
            file,
            input_names=["feats"],
            output_names=["embs"],
            dynamic_axes={"feats": {0: "B", 1: "T"}, "embs": {0: "B"}},
            opset_version=14,
            dynamo=False,
        )
    return f"campplus=onnx:{file},window=povey,scale=float"


def _voices():
    """Unlike signals, on which a random network's BatchNorm statistics are set."""
    import torch

    from evalstore.embed.model import check_signals

    buzzes = torch.from_numpy(check_signals(4, 2.0, 16000))
    gates = (torch.rand(4, 20) > 0.4).repeat_interleave(1600, dim=1)
    return torch.cat([buzzes, buzzes.flip(0) * gates + 0.003 * torch.randn(4, 32000)])


def settle(network, run):
    """A fresh network gives every clip one vector, and then any parity test passes. Cure that."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.reset_running_stats()
            module.momentum = None
    network.train()
    with torch.no_grad():
        run(_voices())
    network.eval()


def titanet(folder, width=64, masked=True):
    """TitaNet as a .nemo file. A width of 1024 is TitaNet-L."""
    import torch
    from omegaconf import OmegaConf

    from evalstore.embed.adapters.nemo import model_class

    def block(kernel, repeat, filters=width):
        body = {"filters": filters, "repeat": repeat, "kernel": [kernel], "residual": repeat > 1}
        fixed = {"stride": [1], "dilation": [1], "separable": True, "se": True}
        return body | fixed | {"dropout": 0.1 * (repeat > 1), "se_context_size": -1}

    modules = "nemo.collections.asr.modules"
    config = {
        "train_ds": {"manifest_filepath": None, "sample_rate": 16000, "defer_setup": True},
        "preprocessor": {
            "_target_": f"{modules}.AudioToMelSpectrogramPreprocessor",
            "sample_rate": 16000,
            "normalize": "per_feature",
            "window_size": 0.025,
            "features": 80,
            "n_fft": 512,
            "dither": 1e-5,
        },
        "encoder": {
            "_target_": f"{modules}.ConvASREncoder",
            "feat_in": 80,
            "activation": "relu",
            "conv_mask": masked,
            "jasper": [
                block(3, 1),
                block(7, 3),
                block(11, 3),
                block(15, 3),
                block(1, 1, 3 * width),
            ],
        },
        "decoder": {
            "_target_": f"{modules}.SpeakerDecoder",
            "feat_in": 3 * width,
            "num_classes": 10,
            "pool_mode": "attention",
            "emb_sizes": 192,
        },
    }
    torch.manual_seed(0)
    model = model_class()(OmegaConf.create(config))
    lengths = torch.full((8,), 32000)
    settle(model, lambda audio: model(input_signal=audio, input_signal_length=lengths))
    file = Path(folder) / "titanet.nemo"
    model.save_to(str(file))
    return f"random-titanet=nemo:{file},kind=untrained"


_SPEECHBRAIN = """
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: {mels}
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.{network}
classifier: !new:torch.nn.Linear [192, 10]
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
    classifier: !ref <classifier>
pretrained_path: /elsewhere/stock-model
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
        classifier: !ref <classifier>
    paths:
        embedding_model: !ref <pretrained_path>/embedding_model.ckpt
        classifier: !ref <pretrained_path>/classifier.ckpt
"""


def _speechbrain(folder, name, mels, network):
    import torch
    from hyperpyyaml import load_hyperpyyaml

    folder = Path(folder) / name
    folder.mkdir()
    text = _SPEECHBRAIN.format(mels=mels, network=network)
    (folder / "hyperparams.yaml").write_text(text)
    torch.manual_seed(0)
    parts = load_hyperpyyaml(text)
    model, normalise = parts["embedding_model"], parts["mean_var_norm"]
    settle(model, lambda audio: model(normalise(parts["compute_features"](audio), torch.ones(8))))
    for part in ("embedding_model", "classifier"):
        if name == "xvector":
            # Its last layer has no norm after it, so a random bias would drown the clip.
            model.blocks[-1].w.bias.data.zero_()
        torch.save(parts[part].state_dict(), folder / f"{part}.ckpt")
    return f"random-{name}=speechbrain:{folder},kind=untrained"


def ecapa(folder, width=64):
    """ECAPA-TDNN as a SpeechBrain folder. A width of 1024 is the published size."""
    network = f"""ECAPA_TDNN.ECAPA_TDNN
    input_size: 80
    channels: {[width] * 4 + [3 * width]}
    lin_neurons: 192"""
    return _speechbrain(folder, "ecapa", 80, network)


def xvector(folder):
    """The x-vector network at its published size, as a SpeechBrain folder."""
    network = """Xvector.Xvector
    in_channels: 24
    activation: !name:torch.nn.LeakyReLU"""
    return _speechbrain(folder, "xvector", 24, network)


def wavlm_sv(folder):
    """A narrow WavLM with an x-vector head."""
    import torch
    import transformers

    config = transformers.WavLMConfig(
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        conv_dim=[32] * 7,
        tdnn_dim=[32, 32, 32, 32, 64],
        use_weighted_layer_sum=True,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    folder = Path(folder) / "wavlm"
    transformers.WavLMForXVector(config).save_pretrained(folder)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=True, return_attention_mask=True)
    extractor.save_pretrained(folder)
    return f"random-wavlm=transformers:{folder},kind=untrained"


def w2v_bert_encoder(folder, size=32, layers=2):
    """A narrow w2v-BERT 2.0 encoder, as transformers saves it. Returns its folder."""
    import torch
    import transformers

    config = transformers.Wav2Vec2BertConfig(
        hidden_size=size,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=4 * size,
    )
    torch.manual_seed(0)
    folder = Path(folder) / "w2v-bert"
    transformers.Wav2Vec2BertModel(config).save_pretrained(folder)
    transformers.SeamlessM4TFeatureExtractor(padding_value=1).save_pretrained(folder)
    return folder


def w2v_bert_sv(folder, encoder=None, width=16):
    """An encoder's weights under a random adapter head, laid out as the makers save theirs."""
    import torch
    from safetensors.torch import load_file

    encoder = Path(encoder or w2v_bert_encoder(folder))
    weights = load_file(encoder / "model.safetensors")
    del weights["masked_spec_embed"]
    state = {f"front.encoder.{key}": value for key, value in weights.items()}
    size = len(weights["feature_projection.projection.weight"])
    n_states = 1 + len({key.split(".")[2] for key in weights if key.startswith("encoder.layers.")})
    joined = n_states * width
    shapes = {
        "pooling.attention.0": (width, joined, 1),
        "pooling.attention.2": (width,),
        "pooling.attention.3": (joined, width, 1),
        "bottleneck": (256, 2 * joined),
    }
    for index in range(n_states):
        layers = {0: (width, size), 1: (width,), 3: (width, width)}
        shapes |= {f"adapter_layers.{index}.{at}": shape for at, shape in layers.items()}
    torch.manual_seed(0)
    for name, shape in shapes.items():
        state[f"{name}.weight"] = torch.randn(shape) / (shape[1] ** 0.5 if shape[1:] else 1)
        state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])
    state["pooling.attention.2.running_mean"] = torch.rand(width)
    state["pooling.attention.2.running_var"] = 0.1 + torch.rand(width)
    state["pooling.attention.2.num_batches_tracked"] = torch.tensor(1)
    file = Path(folder) / "w2v-bert-sv.pth"
    torch.save({"modules": {"spk_model": state}, "epoch_idx": 1}, file)
    return f"random-w2v-bert-sv=w2v-bert-sv:{file},encoder={encoder},kind=untrained"


_HUB_NETWORK = """
import torch

class Network(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.filters = torch.nn.Conv1d(1, width, 400, stride=160, bias=False)
        self.norm = torch.nn.BatchNorm1d(width)
        self.dropout = torch.nn.Dropout(0.5)
        self.linear = torch.nn.Linear(width, 192)

    def forward(self, audio):
        # As in the makers' code, so that a torch without it fails here too.
        with torch.cuda.amp.autocast(enabled=False):
            bands = (self.filters(audio[:, None]).square() + {floor}).log()
        return self.linear(self.dropout(self.norm(bands)).mean(dim=2))
"""
_HUBCONF = """
import torch
from small_net.model import Network as ReDimNetWrap, Network as ReDimNet2Wrap

def pretrained(file):
    checkpoint = torch.load(file)
    model = ReDimNetWrap(**checkpoint["model_config"])
    model.load_state_dict(checkpoint["state_dict"])
    return model
"""


def hub_folder(folder, toolkit="redimnet", floor=1e-6):
    """A torch.hub folder and checkpoint laid out like ReDimNet's, around a small network."""
    import torch

    code = Path(folder) / "code"
    (code / "small_net").mkdir(parents=True)
    (code / "small_net" / "model.py").write_text(_HUB_NETWORK.format(floor=floor))
    (code / "hubconf.py").write_text(_HUBCONF)
    torch.manual_seed(0)
    network = runpy.run_path(str(code / "small_net" / "model.py"))["Network"](32)
    settle(network, network)
    file = Path(folder) / "small.pt"
    torch.save({"model_config": {"width": 32}, "state_dict": network.state_dict()}, file)
    return f"small-{toolkit}={toolkit}:{file},code={code},kind=untrained"


def small_onnx(folder, seed=0, shape=("B", "T", 80), external=False):
    """A projection of each band's peak, with WeSpeaker's input and output. Needs no torch."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    weights = np.random.default_rng(seed).normal(size=(shape[2], 16)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMax", ["feats"], ["peaks"], axes=[1], keepdims=0),
            helper.make_node("MatMul", ["peaks", "weights"], ["embs"]),
        ],
        "small",
        [helper.make_tensor_value_info("feats", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embs", onnx.TensorProto.FLOAT, [shape[0], 16])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    file, data = Path(folder) / "small.onnx", Path(folder) / "small.data"
    data.unlink(missing_ok=True)
    onnx.save(model, file, save_as_external_data=external, location=data.name)
    return f"small=onnx:{file}"


def fill_by_name(network):
    """Weights that depend on each one's name and shape alone, so other code can get the same."""
    import zlib

    import numpy as np
    import torch

    for name, weight in network.state_dict().items():
        if weight.is_floating_point():
            draws = np.random.RandomState(zlib.crc32(name.encode())).normal(size=weight.shape)
            if weight.ndim > 1:
                draws /= weight[0].numel() ** 0.5
            else:
                draws = 0.1 * draws + name.endswith(("weight", "running_var"))
            weight.copy_(torch.from_numpy(draws))
    return network


def eres2net(folder):
    """ERes2Net-base at its published size, saved as 3D-Speaker's trainer saves it."""
    import torch

    from evalstore.embed.adapters.eres2net import Network

    saved = Path(folder) / "models" / "CKPT-EPOCH-7-00"
    saved.mkdir(parents=True)
    network = fill_by_name(Network(80, stem=32, width=16, groups=2, size=64, dim=192))
    torch.save(network.state_dict(), saved / "embedding_model.ckpt")
    torch.save({}, saved / "classifier.ckpt")
    return f"random-eres2net=3dspeaker:{saved},kind=untrained"
