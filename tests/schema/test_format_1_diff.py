"""The diff of runs that release 0.1.0 made."""

import pytest
from format_1_support import files_of, format_of, opened

from evalstore import EvalstoreError

MODELS = ["mfcc", "mfcc+plda"]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return opened("study", "in place", tmp_path_factory)


@pytest.mark.parametrize("run", ["holdout", "clean", "pilot", "pairs", "diarization"])
def test_a_run_with_itself_gives_its_stored_figures(old, run):
    found = old.diff(run, run)
    assert (len(found.changes), len(found.flips)) == (0, 0)
    paired = [row for row in found.figures.to_pylist() if row["shared_after"] is not None]
    assert paired
    assert [row["shared_after"] for row in paired] == pytest.approx([r["after"] for r in paired])


def test_an_upgrade_changes_no_diff_and_a_diff_changes_no_file(old, tmp_path_factory):
    files, upgraded = files_of(old), opened("study", "upgraded", tmp_path_factory)
    for runs, model in {("normed", "fitted"): None, ("pairs", "back-ends"): MODELS}.items():
        found = old.diff(*runs, model=model)
        assert len(found.changes) > 0
        assert len(found.flips) > 0
        assert found.flips["path"].null_count == 0
        assert str(found) == str(upgraded.diff(*runs, model=model))
    assert (files_of(old), format_of(old)) == (files, 1)


def test_other_kinds_and_audits_are_refused(old):
    with pytest.raises(EvalstoreError, match="holdout is of kind open-set, and run pairs of kind"):
        old.diff("holdout", "pairs")
    with pytest.raises(EvalstoreError, match="kind audit make no decisions"):
        old.diff("audit", "audit")
