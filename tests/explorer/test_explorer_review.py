"""The review queue, its marks, and evaluating again."""

import json
import shlex

import generated
import pytest
from click.testing import CliRunner
from explorer_support import MISLABELLED, TRUE_SPEAKER, Visitor

from evalstore.commands import main

FIX = {"mark": "wrong", "corpus": "voices", "segment": MISLABELLED, "speaker": TRUE_SPEAKER}


@pytest.fixture
def spoiled(store):
    """Speakers 1 and 2 are one voice, and a clip of s0003 is that of s0004."""
    generated.add_corpus(store, 30)
    windows = generated.planned(store)
    windows["number"] = windows["number"].copy()
    windows["number"][windows["number"] == 2] = 1
    windows["number"][windows["name"] == "s0003/b"] = 4
    generated.add_model(store, "model", windows, generated.voices(windows, 0.7))
    store.evaluate_open_set(enroll=4, far="5%")
    return Visitor(store)


def first(page, count=2):
    return {row[1] for row in page.rows("queue")[:count]}


def test_the_faults_come_first_and_leave_the_queue_once_judged(spoiled):
    pair, clip = "s0001 and s0002", "s0003/b: s0003 or s0004?"
    assert pair in first(spoiled.get("review"), 5)
    page = spoiled.post("audit", queue="")
    assert first(page) == {pair, clip}
    likely = [int(row[2]) for row in page.rows("queue") if row[3] == "likely"]
    assert likely == sorted(likely, reverse=True)

    speakers, segment = {"speakers": ["s0002", "s0001"]}, {"segment": "s0003/b"}
    for item, kind, form in (
        (pair, "confirm", {"mark": "fine", **speakers}),
        (pair, "merge", {"mark": "same", "into": "s0002", **speakers}),
        (clip, "confirm", {"mark": "fine", **segment}),
        (clip, "exclude", {"mark": "bad", **segment}),
        (clip, "relabel", {"mark": "wrong", "speaker": "s0004", **segment}),
        (clip, "relabel", {"mark": "wrong", "speaker": "other", "new": "on", **segment}),
    ):
        assert item not in first(spoiled.post("fix", corpus="generated", queue="", **form), 50)
        [made] = spoiled.store.fix_list().to_pylist()
        assert made["kind"] == kind
        assert made["other_speaker"] == "s0002" or kind != "merge"
        assert item in first(spoiled.post("fix", mark="undo", number=made["number"], queue=""))


def test_a_name_from_another_corpus_is_never_offered_as_a_clips_label(store):
    """Both corpora have a speaker s0004, and our s0003's probes have the voice of theirs."""
    for name in ("ours", "theirs"):
        generated.add_corpus(store, 10, name=name)
    windows = generated.planned(store)
    ours = windows["corpus"] == "ours"
    stray = ours & (windows["speaker"] == "s0003") & (windows["role"] == "probe")
    windows["number"] = windows["number"].copy()
    windows["number"][stray] = windows["number"][~ours & (windows["speaker"] == "s0004")][0]
    generated.add_model(store, "model", windows, generated.voices(windows, 0.3))
    run, visitor = store.evaluate_open_set(enroll=4, far="5%"), Visitor(store)
    store.audit()
    worst = store.sql(
        "select speaker, closest, closest_corpus from suspect_segments where rank = 1"
    )
    assert [*worst.to_pylist()[0].values()] == ["s0003", "s0004", "theirs"]
    assert "s0003 or s0004?" not in visitor.get("review").text
    page = visitor.get("open-set/probe", run=run, window=windows["window_id"][stray][-1])
    assert "Closest other: s0004" in page.text
    assert 'name="speaker" value=""' in page.html


def test_a_mark_that_cannot_be_made_says_why_and_changes_nothing(spoiled):
    form = {"mark": "wrong", "segment": "s0003/b"}
    assert "no speaker named" in spoiled.post("fix", 400, speaker="nobody", **form).text
    assert "No speaker was given" in spoiled.post("fix", 400, **form).text
    assert "two speakers" in spoiled.post("fix", 400, mark="same", into="s0001").text
    assert not len(spoiled.store.fix_list())


def test_evaluating_again_keeps_the_settings_and_embeds_what_changed(own):
    assert "the same run" in own.evaluate_again("leave-one-out").text
    own.post("fix", **FIX)
    assert "Out of date" in own.get("run", run="leave-one-out")["verdict"]
    page = own.evaluate_again("leave-one-out")
    assert "From leave-one-out to leave-one-out-2" in page.text
    assert MISLABELLED in str(page.rows("changes"))
    assert page.total == len(own.store.diff("leave-one-out", "leave-one-out-2").flips) > 0
    sql = "select settings from runs where protocol = 'leave-one-out'"
    before, after = map(json.loads, own.store.sql(sql)["settings"].to_pylist())
    assert before == after
    sql = "select count(distinct condition) from robustness_results group by run"
    assert own.store.sql(sql)[0].to_pylist() == [2, 2]


def test_a_generated_trial_list_must_be_drawn_again(own):
    assert "the same run" in own.evaluate_again("pairs").text
    own.post("fix", **FIX)
    assert "evalstore trials" in own.evaluate_again("pairs").text


def test_a_model_that_the_user_never_loaded_is_not_run(own, tmp_path):
    mark, plugin = tmp_path / "ran", tmp_path / "theirs.py"
    plugin.write_text(f"open({str(mark)!r}, 'w').close()")
    spec = f"mfcc=python:{plugin}:embed"
    own.store.sql("update models set spec = ? where model = 'mfcc'", [spec], write=True)
    own.post("fix", mark="same", into="s02", speakers=["s02", "s03"])
    sql = "delete from embeddings_26 where model = 'mfcc' and window_id in "
    own.store.sql(f"{sql}(select window_id from windows where speaker = 's02')", write=True)
    page = own.evaluate_again("leave-one-out")
    assert not mark.exists()
    words = shlex.split(page["command"])
    assert words[:5] == ["evalstore", "embed", "--db", str(own.store.path), spec]

    words[4] = "mfcc"
    done = CliRunner().invoke(main, [*words[1:], "--costs", "never"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "to leave-one-out-2" in own.evaluate_again("leave-one-out").text
