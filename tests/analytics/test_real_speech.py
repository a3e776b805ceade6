"""The whole flow on real speech, with real weights."""

import shutil

import checkpoints
import generated
import numpy as np
import pytest
import restated_leave_one_out
import restatement

from evalstore import Store

pytestmark = pytest.mark.toolkit

# From an independent NumPy harness, on other windows and with sessions not kept apart: the EER of
# one split, then DIR and FAR under rules grid and strict as means over splits.
REFERENCE = {
    "ge2e": (0.029, 0.560, 0.0199, 0.417, 0.0109),
    "mfcc": (0.108, 0.198, 0.0206, 0.131, 0.0095),
}


@pytest.fixture(scope="module")
def speech(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    store = Store(folder / "speech.duckdb")
    store.ingest(shared_data / "speech" / "manifest.csv")
    store.embed("mfcc", "ge2e", checkpoints.campplus_onnx(folder), seconds=2, costs="never")
    assert "campplus leads alone" in store.report(full=True)
    store.evaluate_open_set(protocol="holdout")
    return store


def test_the_default_run_takes_every_speaker_with_a_window(speech):
    taken = speech.sql("select speaker from run_speakers where run = 'leave-one-out' order by all")
    able = speech.sql(
        "select distinct speaker from segments where end_s - start_s >= 2 order by all"
    )
    assert taken["speaker"].to_pylist() == able["speaker"].to_pylist()
    assert len(taken) > 195


def test_the_default_run_agrees_with_the_restatement(speech):
    assert restated_leave_one_out.check(speech, "leave-one-out") == 3 * 3 * 2 * 2


def test_models_rank_as_in_the_reference_with_nearby_values(speech):
    assert (
        speech.sql("select count(distinct speaker) as n from run_speakers where run = 'holdout'")[
            "n"
        ][0].as_py()
        == 195
    )
    found = speech.sql(
        "select model, g.eer, g.dir_mean, g.far_mean, s.dir_mean "
        "as strict_dir, s.far_mean as strict_far "
        "from (from open_set_summary where rule = 'grid') as g "
        "join (from open_set_summary where rule = 'strict') as s using (run, model, n_enroll) "
        "where run = 'holdout' and n_enroll = 4 order by g.dir_mean desc"
    ).to_pylist()
    assert [row["model"] for row in found] == ["campplus", *REFERENCE]
    # As in docs/conditions.md. A ReLU on CAM++'s output would make it 0.746.
    assert found[0]["strict_dir"] == pytest.approx(0.797, abs=0.01)
    for row in found[1:]:
        model, *figures = row.values()
        for ours, theirs, near in zip(
            figures, REFERENCE[model], (0.025, 0.1, 0.006, 0.1, 0.004), strict=True
        ):
            assert ours == pytest.approx(theirs, abs=near), row


def test_every_split_agrees_with_the_restatement(speech):
    assert restatement.check_held_out(speech, "holdout") == 3 * 3 * 50 * 2


def test_one_command_renders_every_protocol_and_the_audit(speech):
    speech.evaluate_open_set(protocol="clean", known=7, unknown=3)
    speech.evaluate_open_set(protocol="large-gallery", known=175, unknown=20)
    speech.evaluate_open_set(protocol="pilot", where="source like 'librispeech%'")
    speech.audit()
    titles = [
        line for line in speech.report(format="markdown").splitlines() if line.startswith("# ")
    ]
    assert [title.split()[-1] for title in titles] == [
        "leave-one-out",
        "holdout",
        "clean",
        "large-gallery",
        "pilot",
        "audit",
    ]
    assert speech.sql("from training_overlap").select(
        ["model", "dataset", "speakers"]
    ).to_pylist() == [{"model": "ge2e", "dataset": "LibriSpeech", "speakers": 239}]


def test_planted_label_faults_head_the_audits_lists(speech, store):
    shutil.copy(speech.path, store.path)
    pairs = [("ls1089", "ls1188"), ("emo03", "emo10"), ("so0560", "so2016")]
    planted = set()
    for speaker, other in (*pairs, *(pair[::-1] for pair in pairs)):
        [name] = speech.sql("select min(segment) as s from windows where speaker = ?", [speaker])[
            "s"
        ].to_pylist()
        store.sql("update segments set speaker = ? where name = ?", [other, name], write=True)
        planted.add(name)
    store.sql(
        "update segments set speaker = 'alias' where speaker = 'ls121' and md5(name) < '8'",
        write=True,
    )
    run = store.audit(name="planted")

    where = "where run = ? and model = 'campplus'"
    suspects = store.sql(f"from suspect_segments {where} and rank <= 7", [run]).to_pylist()
    assert planted <= {row["segment"] for row in suspects}
    # Speakers of one clip have no spread of their own, so their likeness is partly a guess.
    single = "(select speaker from segments group by speaker having count(*) = 1)"
    alike = store.sql(
        f"from similar_speakers {where} and rank <= 5 "
        f"and not (speaker in {single} and other_speaker in {single}) order by rank",
        [run],
    ).to_pylist()
    assert (alike[0]["speaker"], alike[0]["other_speaker"]) == ("alias", "ls121")


def test_the_true_campplus_passes_the_gate_against_the_one_that_ends_in_a_relu(speech, tmp_path):
    store = Store(shutil.copy(speech.path, tmp_path))
    rows = store.sql("select window_id, vector from embeddings where model = 'campplus'")
    rectified = np.maximum(rows["vector"].to_pylist(), 0)
    generated.add_model(store, "relu", {"window_id": rows["window_id"].to_numpy()}, rectified)
    better, worse = store.gate("campplus", against="relu"), store.gate("relu", against="campplus")
    assert (bool(better), bool(worse)) == (True, False)
    assert worse.checks[0]["loss"] == pytest.approx(0.04, abs=0.01)
