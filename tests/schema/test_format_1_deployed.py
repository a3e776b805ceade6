"""Runs that release 0.1.0 made deploy all that needs no fitted back end."""

import pytest
from format_1_support import opened

from evalstore.errors import EvalstoreError


def test_a_back_end_is_refused_and_a_cosine_and_a_fusion_are_written(tmp_path_factory):
    old = opened("study", "in place", tmp_path_factory)
    for run, backend in (("normed", None), ("fitted", None), ("back-ends", "as-norm")):
        with pytest.raises(EvalstoreError, match=r"0\.1\.0 did not keep it.*Evaluate again"):
            old.rule(run, model="mfcc", backend=backend)
    sql = "select far_threshold from verification_results where run = 'back-ends' and position = 1"
    assert old.rule("back-ends")["threshold"] == old.sql(sql)[0][0].as_py()
    fusion = old.rule("pairs", system="fusion")
    assert len(fusion["calibration"]["weights"]) == len(fusion["inputs"]) > 1
