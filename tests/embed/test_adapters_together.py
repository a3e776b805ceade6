"""The study's five toolkits in one command, in a process that no test has prepared."""

from pathlib import Path

import checkpoints
import numpy as np
import pytest
from embed_support import PLAN_WORDS, WINDOWS, load, rows, start, vectors, with_shared_corpus

from evalstore.etl.audio import read_spans

pytestmark = pytest.mark.toolkit

BUILDERS = (
    checkpoints.titanet,
    checkpoints.ecapa,
    checkpoints.campplus_onnx,
    checkpoints.hub_folder,
    checkpoints.w2v_bert_sv,
)


def test_each_stores_the_vectors_that_it_gives_alone(store, tmp_path):
    with_shared_corpus(store)
    specs = [build(tmp_path) for build in BUILDERS]
    job = start(store, "embed", *specs, *PLAN_WORDS, "--costs=never", "--device=cpu")
    output, errors = job.communicate()
    assert job.returncode == 0, errors
    assert "Warning" not in errors
    models = [load(spec) for spec in specs]
    assert output.splitlines() == [f"{m.name}: {WINDOWS} windows embedded on cpu." for m in models]
    windows = rows(
        store, "select window_id, path, start_s, seconds from windows order by window_id"
    )
    audio = np.stack([next(iter(read_spans(Path(path), [span]))) for _, path, *span in windows])
    for model in models:
        stored = vectors(store, model.name)
        ours = np.array([stored[window_id] for window_id, *_ in windows])
        distances = np.linalg.norm(ours[:, None] - model.embed(audio), axis=2)
        same, other = distances.diagonal(), distances[~np.eye(WINDOWS, dtype=bool)]
        assert same.max() < other.min() / 100, model.name
