"""Windows that go out for other code to embed, and vectors that come back to them."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import soundfile
from embed_support import plugin, rows, vectors
from scipy.signal import lfilter

from evalstore import Store
from evalstore.errors import EvalstoreError

PLAN = {"seconds": 1, "enroll": 2, "probes": 3}
SPEAKERS, WINDOWS = 8, 8 * 5
NOISE = "noise:10"


def spectrum(windows):
    """The model. Any sample that differs changes its vector."""
    return np.array([[np.mean(w[lag:] * w[:-lag]) for lag in range(1, 9)] for w in windows])


def run_model(store, name="own", function=spectrum, **options):
    store.embed(plugin(function, name=name), costs="never", **options)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Stores before and after embed. Segments begin between milliseconds, in either channel."""
    folder, random, lines = tmp_path_factory.mktemp("outside"), np.random.default_rng(0), []
    for speaker in range(SPEAKERS):
        for day in range(2):
            colour = [1, 0.03 * speaker + random.normal(0, 0.02)]
            audio = lfilter([1], colour, random.normal(0, 0.05, (2, 16000 * 6))).T
            soundfile.write(folder / f"{speaker}{day}.wav", audio, 16000, "FLOAT")
            for part in range(4):
                start = 1.3 * part + 0.0004375
                lines.append(
                    f"00{speaker}{day}{part},{speaker}{day}.wav,=s{speaker},d{day},{day},"
                    f"{start},{start + 1.2}\n"
                )
    (folder / "calls.csv").write_text(
        "id,path,speaker,session,channel,start,end\n" + "".join(lines)
    )
    store = Store(folder / "embedded.duckdb")
    store.ingest(folder / "calls.csv")
    shutil.copy(store.path, folder / "bare.duckdb")
    run_model(store, condition=NOISE, **PLAN)
    return folder


@pytest.fixture
def bare(made, store):
    shutil.copy(made / "bare.duckdb", store.path)
    return store


@pytest.fixture
def embedded(made, store):
    shutil.copy(made / "embedded.duckdb", store.path)
    return store


def listed(store, **options):
    store.write_windows(path := store.path.with_name("windows.json"), **options)
    return json.loads(path.read_text())


def from_files(windows):
    """What outside code does with the list alone."""
    samples = [
        soundfile.read(w["path"], w["length_16k"], w["start_16k"], dtype="float32")[0]
        for w in windows
    ]
    heard = [each[:, w["channel"]] for each, w in zip(samples, windows, strict=True)]
    return dict(zip((w["id"] for w in windows), spectrum(heard), strict=True))


def back(store, source, name="outside", **options):
    return store.ingest(source, as_="embeddings", name=name, **options)


def figures(store, relation, run, model, key="model"):
    figure = "columns(lambda name: name not in ('model', 'system', 'position'))"
    sql = f"select {figure} from {relation} where run = ? and {key} = ? order by all"
    found = store.sql(sql, [run, model]).to_pylist()
    assert found
    return found


def plans(store):
    return rows(store, "from planned_windows order by all"), rows(store, "from plans order by all")


def test_the_list_alone_gives_the_samples_that_embed_takes_later(bare):
    found = back(bare, from_files(listed(bare, **PLAN)))
    assert (found.corpus, found.vectors, found.speakers, found.missing) == ("calls", WINDOWS, 8, 0)
    run_model(bare, seconds=1)
    assert vectors(bare, "outside") == vectors(bare, "own")
    assert rows(bare, "select corpus from corpora") == [("calls",)]


def test_with_no_option_it_lists_what_embed_planned(embedded):
    before = plans(embedded)
    assert len(listed(embedded)) == len(listed(embedded, seconds=1)) == WINDOWS
    assert plans(embedded) == before
    assert len(listed(embedded, seconds=0.5)) == WINDOWS
    assert {w["duration"] for w in listed(embedded)} == {0.5, 1}


def test_written_audio_is_what_a_model_gets_under_a_condition_too(embedded, tmp_path):
    windows = listed(embedded, audio=tmp_path / "clips", condition=NOISE)
    assert [w["path"] is None for w in windows] == [w["condition"] == NOISE for w in windows]
    assert len(windows) == WINDOWS + 8 * 3
    heard = [soundfile.read(w["audio"], dtype="float32")[0] for w in windows]
    # Outside code may know each window by its file.
    back(embedded, spectrum(heard), ids=[w["audio"] for w in windows])
    assert vectors(embedded, "outside") == vectors(embedded, "own")
    assert listed(embedded, audio=tmp_path / "clips", condition=NOISE) == windows


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_ids_and_times_survive_pandas_and_the_list_serves_as_ids(embedded, tmp_path, suffix):
    embedded.write_windows(path := tmp_path / f"list.{suffix}")
    frame = getattr(pandas, f"read_{suffix}")(path)
    assert ((frame.start * 16000).round() == frame.start_16k).all()
    assert (frame.start_16k % 16 == 7).all()
    given = from_files(frame.to_dict("records"))
    np.save(tmp_path / "x.npy", list(given.values()))
    back(embedded, tmp_path / "x.npy", ids=path)
    assert vectors(embedded, "outside").items() <= vectors(embedded, "own").items()
    assert len(vectors(embedded, "outside")) == WINDOWS


def test_a_label_is_no_formula_in_the_list(embedded, tmp_path):
    embedded.write_windows(tmp_path / "list.csv")
    with (tmp_path / "list.csv").open() as file:
        assert {row["speaker"][:3] for row in csv.DictReader(file)} == {"'=s"}


def test_vectors_that_go_out_and_come_back_give_the_same_figures(embedded, tmp_path):
    embedded.trials("pairs")
    run_model(embedded, trials="pairs")
    before = plans(embedded)
    for suffix in ("ark", "npz", "parquet"):
        embedded.write_embeddings("own", tmp_path / f"out.{suffix}", conditions=True)
        assert back(embedded, tmp_path / f"out.{suffix}", suffix).missing == 0
        assert vectors(embedded, suffix) == vectors(embedded, "own")
    assert plans(embedded) == before
    assert rows(embedded, "select corpus from corpora") == [("calls",)]
    run = embedded.evaluate_open_set(models=["own", "ark"], far="20%")
    for relation in ("open_set_summary", "robustness_results"):
        assert figures(embedded, relation, run, "ark") == figures(embedded, relation, run, "own")
    run = embedded.evaluate_verification(system=["own", "ark"], resamples=100)
    own, again = (
        figures(embedded, "verification_results", run, name, "system") for name in ("own", "ark")
    )
    assert 0 < own[0]["eer"] < 0.5
    assert own == again


def test_whole_segments_come_back_without_changing_their_plan(bare, tmp_path):
    run_model(bare, **PLAN | {"seconds": "whole"})
    before = plans(bare)
    bare.write_embeddings("own", tmp_path / "out.npz")
    for name in ("first", "second"):
        back(bare, tmp_path / "out.npz", name)
        assert (plans(bare), vectors(bare, name)) == (before, vectors(bare, "own"))
    with np.load(tmp_path / "out.npz") as out:
        assert back(bare, out["vector"][1:], "part", ids=out["id"][1:]).missing == 1
    assert plans(bare) == before


def test_degraded_vectors_go_out_only_when_asked_for(embedded, tmp_path, caplog):
    caplog.set_level("INFO")
    assert embedded.write_embeddings("own", tmp_path / "out.npz") == WINDOWS
    assert "24 vectors under conditions" in caplog.text
    # Another store has no such windows, so there they are utterances.
    other = Store(tmp_path / "other.duckdb")
    assert back(other, tmp_path / "out.npz").corpus == "out"


def test_a_trial_lists_utterances_are_listed_and_counted(embedded):
    embedded.trials("pairs")
    given = from_files(listed(embedded, trials="pairs"))
    lost, _ = given.popitem()
    assert f"For the trial list pairs, it lacks 1 window ({lost})" in str(back(embedded, given))
    back(embedded, given, skip_bad=True)
    run = embedded.evaluate_verification(resamples=100)
    assert figures(embedded, "verification_results", run, "outside", "system")


def test_missing_windows_are_named_then_added_or_counted_as_failures(embedded):
    given = from_files(listed(embedded))
    keys = list(given)
    failures = "select printf('w%016x', window_id) from embedding_failures"
    # A first part is no model that failed on the rest.
    assert back(embedded, {k: given[k] for k in keys[:5]}, skip_bad=True).missing == WINDOWS - 5
    found = back(embedded, {k: given[k] for k in keys[5:-1]})
    assert f"For calls at 1 s, it lacks 1 window ({keys[-1]}) of 40" in str(found)
    assert rows(embedded, failures) == []
    assert back(embedded, {k: given[k] for k in keys[:-1]}, skip_bad=True).missing == 0
    assert rows(embedded, failures) == [(keys[-1],)]
    back(embedded, given)
    assert (rows(embedded, failures), len(vectors(embedded, "outside"))) == ([], WINDOWS)


def test_unknown_repeated_and_non_finite_vectors_are_named(embedded, tmp_path):
    given = from_files(listed(embedded))
    key, one = next(iter(given)), np.ones(8)
    for extra, message in [
        ({"w0123456789abcdef": one}, r"no window answers to 1 id \(w0123456789abcdef\)"),
        ({f"clips/{key}.wav": one}, "two vectors for one window"),
        ({key: one * np.inf}, rf"non-finite vector for 1 id \({key}\)"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            back(embedded, given | extra)
    with pytest.raises(EvalstoreError, match="must not mix"):
        back(embedded, given, "own")
    assert rows(embedded, "select model from models") == [("own",)]
    found = back(embedded, given | {"stray": one, key: one * np.nan}, skip_bad=True)
    assert (found.vectors, found.added, found.failed) == (WINDOWS, WINDOWS - 1, 1)
    assert "Left out 1 unknown id (stray)" in str(found)
    with pytest.raises(EvalstoreError, match="has none of these windows"):
        back(Store(tmp_path / "other.duckdb"), given)


def test_a_silent_window_fails_for_every_model(store, tmp_path, caplog):
    random = np.random.default_rng(0)
    for speaker in range(6):
        audio = random.normal(0, 0.1, 16000 * 5)
        audio[: 16000 * (speaker == 0)] = 0
        (tmp_path / f"voices/{speaker}").mkdir(parents=True)
        soundfile.write(tmp_path / f"voices/{speaker}/a.wav", audio, 16000)
    store.ingest(tmp_path / "voices")
    assert len(listed(store, audio=tmp_path / "clips", **PLAN)) == 29
    assert "Left out 1 window of digital silence" in caplog.text
    run_model(store, seconds=1)
    store.write_embeddings("own", tmp_path / "out.ark")
    assert "Stored 1 missing window as failed" in str(back(store, tmp_path / "out.ark"))
    assert rows(store, "select count(*), count(distinct window_id) from embedding_failures") == [
        (2, 1)
    ]
    with pytest.raises(EvalstoreError, match="in the folder of the corpus voices"):
        listed(store, audio=tmp_path / "voices" / "clips")


def test_names_that_two_corpora_share_need_a_corpus_and_keys_do_not(embedded, made, tmp_path):
    embedded.ingest(made / "calls.csv", name="twin")
    assert back(embedded, from_files(listed(embedded, **PLAN))).corpus == "calls, twin"
    embedded.write_embeddings("own", tmp_path / "out.npz")
    with pytest.raises(EvalstoreError, match="several windows, in calls, twin"):
        back(embedded, tmp_path / "out.npz", "copy")
    assert back(embedded, tmp_path / "out.npz", "copy", corpus="twin").corpus == "twin"


def test_whole_segments_of_several_corpora_come_back_to_each(store, tmp_path):
    for corpus, ids in {"one": ["a", "b"], "two": ["c", "d"]}.items():
        back(store, np.eye(2), "first", ids=ids, corpus=corpus)
    store.write_embeddings("first", tmp_path / "out.ark")
    assert back(store, tmp_path / "out.ark").corpus == "one, two"
    assert vectors(store, "outside") == vectors(store, "first")


def test_a_segment_that_was_excluded_meanwhile_keeps_its_vectors(embedded, tmp_path):
    run_model(embedded, **PLAN | {"seconds": "whole"})
    embedded.write_embeddings("own", tmp_path / "out.npz", conditions=True)
    embedded.fix_exclude(listed(embedded, seconds="whole")[0]["segment"])
    back(embedded, tmp_path / "out.npz")
    assert vectors(embedded, "outside") == vectors(embedded, "own")


def test_nothing_is_overwritten_and_a_mistake_plans_nothing(bare, made, tmp_path):
    for output, options, message in [
        (made / "calls.csv", {}, "among the store's inputs"),
        (tmp_path / "list.txt", {}, "End .* in .csv"),
        (tmp_path / "list.csv", {"condition": NOISE}, "--audio"),
        (tmp_path / "list.csv", {"audio": made / "00.wav"}, "is a file"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            bare.write_windows(output, **PLAN, **options)
    assert plans(bare) == ([], [])
    clip = Path(listed(bare, audio=tmp_path / "clips", **PLAN)[0]["audio"])
    clip.write_text("mine")
    with pytest.raises(EvalstoreError, match="is not this window's audio"):
        listed(bare, audio=tmp_path / "clips")
    assert clip.read_text() == "mine"


def test_the_manuals_example(bare, cli, tmp_path, monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "vectors.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for kind, code in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.partition("## Embed")[2]):
        if kind == "python":
            exec(code, {"my_model": lambda samples: spectrum([samples])[0]})
        else:
            for line in code.splitlines():
                cli(*line.split()[1:])
    assert rows(bare, "select distinct model from open_set_summary order by all") == [
        ("mfcc",),
        ("mine",),
    ]
