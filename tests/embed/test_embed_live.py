"""A torch module from inside a training loop."""

import copy
import random

import numpy as np
import pytest
from embed_support import WINDOWS, embed, load, rows, vectors, with_shared_corpus

from evalstore import EvalstoreError
from evalstore.embed import Plugin, costs

pytestmark = pytest.mark.toolkit


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def network(torch):
    nn = torch.nn

    class Restless(nn.Module):
        """Draws, counts and keeps a table in any mode, and changes its weight on eval()."""

        def __init__(self):
            super().__init__()
            self.weight, self.tables = nn.Parameter(torch.ones(1)), {}
            self.register_buffer("calls", torch.zeros(()))

        def train(self, mode=True):
            self.weight.data += 0.1 * (not mode)
            return super().train(mode)

        def forward(self, frames):
            self.calls += 1
            self.tables.setdefault(frames.shape[2], torch.ones(frames.shape[2]))
            jitter = 1e-3 * self.training * (torch.rand(1) + random.random() + np.random.rand())
            return frames * self.weight * self.tables[frames.shape[2]] + jitter

    torch.manual_seed(0)
    return nn.Sequential(
        nn.Unflatten(1, (1, -1)),
        nn.Conv1d(1, 8, 400, 160),
        nn.BatchNorm1d(8),
        nn.BatchNorm1d(8).eval(),
        nn.Dropout(0.3),
        Restless(),
        nn.AdaptiveMaxPool1d(1),
        nn.Flatten(),
    )


def test_training_goes_on_as_if_nothing_had_happened(store, network, torch, monkeypatch):
    with_shared_corpus(store)
    measured = []
    monkeypatch.setattr(costs, "_measure", lambda *_: measured.append(1) or {"n_timings": 1})

    def train(module, between):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(1)
        optimiser = torch.optim.SGD(module.parameters(), 0.1)
        for step in range(3):
            between(step, module)
            loss = module(torch.randn(4, 16000)).square().mean()
            between(step, module)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        state = {name: value.tolist() for name, value in module.state_dict().items()}
        modes = [layer.training for layer in module.modules()]
        return state, modes, random.random(), np.random.rand(), torch.get_num_threads()

    def evaluate(step, module):
        calls[step] = calls.get(step, 0) + 1
        name = f"exp@{2 * step + calls[step]}"
        assert (
            embed(store, Plugin(name=name, module=module), costs="once")[0]["embedded"] == WINDOWS
        )

    calls = {}
    assert train(copy.deepcopy(network), evaluate) == train(network, lambda *_: None)
    assert rows(store, "select count(distinct fingerprint) from models") == [(6,)]
    assert (len(measured), len(rows(store, "from model_costs"))) == (1, 6)


def test_the_vectors_are_those_of_eval_mode_in_fp32(store, network, torch):
    with_shared_corpus(store)
    del network[5]
    network(torch.randn(4, 16000))
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    by_hand = Plugin(name="hand", version="1", embed=lambda x: frozen(torch.from_numpy(x)).numpy())
    doubled = Plugin(name="twice", module=network, embed=lambda audio: 2 * network(audio))
    embed(store, by_hand, doubled)
    with torch.autocast("cpu", torch.bfloat16):
        embed(store, Plugin(name="exp@1", module=torch.nn.DataParallel(network)))
    hand = vectors(store, "hand")
    assert vectors(store, "exp@1") == hand
    assert vectors(store, "twice") == {key: [2 * x for x in row] for key, row in hand.items()}
    assert embed(store, Plugin(name="exp@1", module=network))[0]["embedded"] == 0
    network[2].running_mean += 1e-6
    with pytest.raises(EvalstoreError, match="differs in weights"):
        embed(store, Plugin(name="exp@1", module=network))


def test_a_loaded_module_that_is_trained_further_is_refused(network, torch):
    model = load(Plugin(name="mine", module=network))
    with torch.no_grad():
        network[1].weight += 0
        model.embed(np.ones((1, 800), np.float32))
        network[1].weight += 1
    with pytest.raises(EvalstoreError, match="weights have changed"):
        model.embed(np.ones((1, 800), np.float32))


def test_mistakes_are_named_and_leave_the_module_in_training(network, torch):
    for fields, message in [
        ({"module": None}, "needs a torch module, or else both"),
        ({"module": network.state_dict()}, "Give a torch.nn.Module"),
        ({"module": copy.deepcopy(network).half()}, r"float16. Pass copy"),
        ({"embed": lambda audio: (0, network(audio))}, "returns a tuple"),
        ({"embed": lambda audio: network(audio[0])}, "fails on a 2 s test signal"),
        ({"embed": lambda audio: network(audio) + torch.rand(8)}, "two different vectors"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            load(Plugin(**{"name": "mine", "module": network} | fields))
        assert network[2].training
