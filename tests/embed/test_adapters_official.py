"""Known answers from the published weights. All but GE2E's need a download, and so are opt-in."""

import os
import re
from pathlib import Path

import checkpoints
import numpy as np
import pytest
import soundfile
from embed_support import load

from evalstore import EvalstoreError
from evalstore.embed.registry import PUBLISHED
from evalstore.etl.audio import read_spans

pytestmark = pytest.mark.toolkit


def assert_knows_speakers(model, dim, shared_data):
    """Of 20 LibriSpeech readers, a later stretch of speech must find an earlier one of its own."""
    files = sorted((shared_data / "speech").glob("ls*/*/*.opus"))
    long = {file.parents[1]: file for file in files if soundfile.info(file).duration > 9}
    pairs = [list(read_spans(file, [(0, 4), (5, 4)])) for file in list(long.values())[:20]]
    early, late = np.stack([model.embed(np.stack(pair)) for pair in pairs], axis=1)
    assert early.shape == (20, dim)
    scores = late @ (early / np.linalg.norm(early, axis=1, keepdims=True)).T
    found = (scores.argmax(axis=1) == np.arange(20)).sum()
    print(f"{model.name}: {found} of 20")
    assert found >= 18


def test_ge2e(shared_data):
    assert_knows_speakers(load("ge2e"), 256, shared_data)


def test_the_check_fails_on_random_weights(shared_data, tmp_path):
    with pytest.raises(AssertionError, match=">= 18"):
        assert_knows_speakers(load(checkpoints.ecapa(tmp_path)), 192, shared_data)


@pytest.mark.skipif(
    not os.environ.get("EVALSTORE_TEST_OFFICIAL"),
    reason="downloads published weights; set EVALSTORE_TEST_OFFICIAL=1",
)
@pytest.mark.parametrize(
    ("name", "dim"),
    [
        ("titanet", 192),
        ("ecapa", 192),
        ("xvector", 512),
        ("wespeaker", 256),
        ("wavlm-sv", 512),
        ("w2v-bert-sv", 256),
    ],
)
def test_from_the_hub(name, dim, shared_data):
    try:
        model = load(name)
    except EvalstoreError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error).partition(". To use")[0])
    assert_knows_speakers(model, dim, shared_data)


@pytest.mark.parametrize("name", ["redimnet", "redimnet2", "redimnet2-vb2"])
def test_from_a_clone(name, shared_data):
    variable = f"EVALSTORE_TEST_{PUBLISHED[name].toolkit.upper()}"
    weights = PUBLISHED[name].source.rpartition("/")[2]
    if not (clone := os.environ.get(variable)):
        pytest.skip(f"set {variable} to a clone of the makers' repository that holds {weights}")
    if not Path(clone, weights).exists():
        pytest.skip(f"{clone} does not hold {weights}")
    model = load(f"official={name}:{Path(clone, weights).absolute()},code={Path(clone).absolute()}")
    assert_knows_speakers(model, 192, shared_data)


@pytest.mark.parametrize(
    ("name", "dim"),
    [("wespeaker-simam100", 256), ("3dspeaker-campplus", 512), ("3dspeaker-eres2net", 192)],
)
def test_from_a_copy(name, dim, shared_data):
    weights = re.split("[#=]", PUBLISHED[name].source)[-1]
    file = Path(os.environ.get("EVALSTORE_TEST_WEIGHTS", "."), weights).absolute()
    if not file.exists():
        pytest.skip(f"set EVALSTORE_TEST_WEIGHTS to a folder that holds {weights}")
    assert_knows_speakers(load(f"official={name}:{file}"), dim, shared_data)


def test_campplus_on_a_third_partys_copy_of_real_weights(shared_data):
    assert_knows_speakers(
        load(f"copy=3dspeaker:{checkpoints.campplus_weights()}"), 192, shared_data
    )
