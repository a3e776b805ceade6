"""Making corrections, and what follows for windows, runs, trial lists and reports."""

import csv
import json
import logging
import re
import shlex

import numpy as np
import pytest
from corrections_support import (
    NAMES,
    PLAN,
    SEGMENTS,
    WINDOWS,
    changed,
    column,
    filled,
    speakers,
    states,
    table,
    write_audio,
    write_rows,
)
from sharing_support import copy_of

from evalstore import EvalstoreError, Store

FIGURES = "select * exclude (run) from open_set_summary where run = '{}' order by all"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrections")
    rows = write_audio(folder)
    clean = filled(folder, "clean", rows)
    clean.evaluate_open_set("clean")
    return folder, rows, clean


@pytest.fixture
def store(source, tmp_path):
    return copy_of(source[2], tmp_path / "test.duckdb")


def test_planted_faults_once_fixed_give_the_clean_corpus(source, caplog):
    folder, rows, clean = source
    faults = {
        "00": {"speaker": "Brigid", "gender": "m"},
        "31": {"speaker": "Evander", "gender": "f"},
        "52": {"speaker": "Nula"},
        "53": {"speaker": "Nula"},
    }
    [junk] = write_audio(folder / "junk", ["Casimir"], clips=1)
    spoilt = [*changed(rows, faults), junk | {"path": "junk/audio/00.wav", "id": "junk"}]
    # The generator's first clip is the same for any speaker, so it needs other bytes.
    with (folder / "junk/audio/00.wav").open("ab") as file:
        file.write(b"\0\0")
    store = filled(folder, "spoilt", spoilt)
    store.evaluate_open_set("spoilt")
    assert table(store, FIGURES.format("spoilt")) != table(clean, FIGURES.format("clean"))
    had = set(column(store, "select window_id from embeddings"))
    manifest = (folder / "spoilt.csv").read_bytes()

    store.fix_relabel("audio/00.wav", "Anselm")
    store.fix_relabel("31.wav", "Delphine")
    store.fix_merge("Nula", "Fionnula")
    with caplog.at_level(logging.INFO):
        assert store.fix_exclude("junk") == 4
    assert table(store, SEGMENTS) == table(clean, SEGMENTS)
    assert table(store, WINDOWS) == table(clean, WINDOWS)
    lacking = {row["window_id"] for row in table(clean, WINDOWS)} - had
    assert 0 < len(lacking) < 10
    assert f"lacks {len(lacking)} vector" in caplog.text
    assert "Next: `evalstore embed ltas --seconds 1`, then `evalstore report`." in caplog.text

    jobs = "select sum(n_vectors) from embed_jobs"
    [before] = column(store, jobs)
    store.embed("ltas", seconds=1, costs="never")
    assert column(store, jobs) == [before + len(lacking)]
    assert set(column(store, "select window_id from embeddings")) == had | lacking
    store.evaluate_open_set("fixed")
    assert table(store, FIGURES.format("fixed")) == table(clean, FIGURES.format("clean"))
    assert column(store, "from current_runs") == ["fixed"]

    for number in (2, 4, 1, 3):
        store.fix_undo(number)
    assert column(store, "from current_runs") == ["spoilt"]
    assert (folder / "spoilt.csv").read_bytes() == manifest
    store.check()


def test_the_next_command_runs_as_printed(store, cli):
    said = cli("fix", "merge", "Anselm", "Brigid").stderr
    for line in said.split("`")[1::2]:
        report = cli(*shlex.split(line)[1:]).stdout
    assert "Speakers merged: 1." in " ".join(report.split())


def test_corrections_compose_and_form_no_cycle(store):
    store.fix_merge("Anselm", "Brigid")
    store.fix_relabel("60.wav", "Anselm")
    store.fix_merge("Anselm", "Casimir")
    assert {speakers(store)[f"audio/{n}.wav"] for n in ("00", "10", "20", "60")} == {"Casimir"}
    with pytest.raises(EvalstoreError, match="merged already, as 'Casimir'"):
        store.fix_merge("Casimir", "Anselm")
    store.fix_undo(1)
    assert [speakers(store)[f"audio/{n}.wav"] for n in ("10", "60")] == ["Brigid", "Casimir"]
    assert store.fix_undo() == 3
    assert speakers(store)["audio/60.wav"] == "Anselm"
    assert store.fix_confirm("61.wav") == 4


def test_a_confirmation_changes_nothing(store):
    store.fix_confirm("00.wav", note="clear")
    store.fix_confirm(speakers=["Anselm", "Brigid"])
    assert column(store, "from current_runs") == ["clean"]
    assert store.fix_list()["note"].to_pylist() == ["clear", None]
    assert "corrections" not in store.report(store.evaluate_open_set("again"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("exclude audio/0O.wav", "The closest are: audio/00.wav"),
        ("relabel 00.wav Brigit", "no speaker named 'Brigit'.*Brigid.*--new"),
        ("relabel 00.wav Brigid --new", "has a speaker 'Brigid'"),
        ("relabel 00.wav Anselm", "has the speaker 'Anselm' already"),
        ("relabel 00.wav ' ' --new", "name is empty"),
        ("merge Anselm Anselm", "Name two"),
        ("merge Anselm nobody", "no speaker named 'nobody'"),
        ("exclude 00.wav --corpus nowhere", "no corpus named"),
        ("exclude 00.wav@9", "No segment of 00.wav lies at 9 s"),
        ("confirm", "Name either"),
        ("undo", "no correction to undo"),
        ("undo 7", "no correction 7"),
    ],
)
def test_a_wrong_request_changes_nothing(store, cli, words, message):
    assert re.search(message, cli("fix", *shlex.split(words), ok=False).stderr)
    assert "No corrections." in cli("fix", "list").stdout


def test_a_segment_goes_by_what_errors_and_reports_show(source, store, monkeypatch):
    folder = source[0]
    monkeypatch.chdir(folder.parent)
    [error] = table(store, "select path, start_s from errors order by all limit 1")
    for typed in (
        folder / "audio/00.wav",
        f"{folder.name}/audio/00.wav",
        f"…/{folder.name}/audio/00.wav",
        r"audio\00.wav",
        f"{error['path']}@{error['start_s']}",
    ):
        store.fix_confirm(typed)
    names = store.fix_list()["segment"].to_pylist()
    assert names == ["audio/00.wav"] * 4 + [error["path"][-12:]]

    store.ingest(folder / "clean.csv", name="twin")
    with pytest.raises(EvalstoreError, match=r"twin, ward\. Choose one with --corpus"):
        store.fix_exclude("00.wav")
    with pytest.raises(EvalstoreError, match=r"twin, ward\. Choose one with --corpus"):
        store.fix_merge("Anselm", "Brigid")
    number = store.fix_exclude("00.wav", corpus="twin")
    assert column(store, "select corpus from segments where name = 'audio/00.wav'") == ["ward"]
    with pytest.raises(EvalstoreError, match=f"fix undo {number}"):
        store.fix_relabel("00.wav", "Brigid", corpus="twin")


def test_overlapping_segments_keep_one_speaker(source):
    folder, rows, _ = source
    spans = {"a": (0, 0.8), "b": (0.5, 1.2), "c": (1.2, 2)}
    cuts = [rows[0] | {"id": key, "start": a, "end": b} for key, (a, b) in spans.items()]
    store = filled(folder, "cuts", cuts + rows[1:], embed=False)
    with pytest.raises(EvalstoreError, match=r"fits 3 segments.*00.wav@0\."):
        store.fix_relabel("00.wav", "Brigid")
    store.fix_relabel("00.wav@0.1", "Brigid")
    assert [speakers(store)[key] for key in spans] == ["Brigid", "Brigid", "Anselm"]
    store.fix_exclude("00.wav@1.2")
    assert "c" not in speakers(store)


def test_every_format_states_the_corrections_that_the_run_rested_on(store, tmp_path):
    store.fix_relabel("00.wav", "Brigid")
    store.fix_exclude("10.wav")
    store.fix_exclude("20.wav")
    store.embed("ltas", **PLAN)
    store.trials("drawn")
    store.embed("ltas", trials="drawn", costs="never")
    runs = [store.evaluate_open_set("open"), store.evaluate_verification(resamples=100)]
    runs.append(store.audit())
    store.fix_undo()
    sentence = "Segments relabelled: 1. Speakers merged: 0. Segments excluded: 2. Leaving out"
    for run in runs:
        assert sentence in " ".join(store.report(run).split())
    for format in ("markdown", "html", "latex", "json"):
        assert sentence in " ".join(store.report(runs[1], format=format).split())
    assert json.loads(store.report("open", format="json"))["corrections"]["open"]["excluded"] == 2
    header, first, *_ = store.report("open", format="csv").splitlines()
    assert header.endswith("corrections_relabelled,corrections_merged,corrections_excluded")
    assert first.endswith(",1,0,2")
    assert sentence in " ".join(store.report("open", table="results").split())
    (tmp_path / "own.j2").write_text("Mine.")
    assert sentence in store.report("open", template=tmp_path / "own.j2")
    assert "제외한 세그먼트: 2개" in " ".join(store.report("open", language="ko").split())
    assert "corrections" not in store.report("clean")
    public = Store(store.export(tmp_path / "public.duckdb", run="open", anonymize=True))
    assert sentence in " ".join(public.report("open").split())


@pytest.mark.parametrize("kind", ["relabel", "exclude"])
def test_a_generated_list_is_refused_while_it_is_wrong(store, kind):
    store.trials("drawn")
    store.embed("ltas", trials="drawn", costs="never")
    run = store.evaluate_verification(resamples=100)
    getattr(store, f"fix_{kind}")("00.wav", *["Brigid"] * (kind == "relabel"))
    with pytest.raises(EvalstoreError, match=r"drawn before ward changed.*evalstore trials NAME"):
        store.evaluate_verification(resamples=100)
    store.embed("ltas", **PLAN)
    assert "Verification" not in store.report()
    store.fix_undo()
    assert run in column(store, "from current_runs")


def test_an_imported_list_says_why_it_cannot_be_scored(store, tmp_path):
    (tmp_path / "list").write_text("1 audio/00.wav audio/01.wav\n0 audio/00.wav audio/10.wav\n")
    store.ingest(tmp_path / "list", as_="trials")
    store.embed("ltas", trials="list", costs="never")
    store.fix_exclude("10.wav")
    with pytest.raises(EvalstoreError, match=r"names 1 excluded segment \(audio/10.wav\)"):
        store.evaluate_verification(system="ltas")


def test_an_excluded_segment_is_in_no_audit_or_written_vector(store, tmp_path):
    store.audit("ltas")
    store.fix_exclude("00.wav")
    run = store.audit()
    assert column(store, f"select segments from label_audit where run = '{run}'") == [27]
    store.write_embeddings("ltas", tmp_path / "out.npz")
    ids = np.load(tmp_path / "out.npz")["id"]
    assert len({key[:12] for key in ids}) == 27


def test_imported_vectors_follow(tmp_path):
    random = np.random.default_rng(0)
    true = [name for name in NAMES for _ in range(6)]
    matrix = np.repeat(random.normal(size=(7, 8)), 6, axis=0) + random.normal(size=(42, 8))
    ids, wrong = [f"u{n}" for n in range(42)], ["Brigid", *true[1:-3], *["Gasp"] * 3]
    clean, store = Store(tmp_path / "clean.duckdb"), Store(tmp_path / "fixed.duckdb")
    options = {"as_": "embeddings", "corpus": "ward"}
    keep = [n for n in range(42) if n != 9]
    kept = {"ids": [ids[n] for n in keep], "utt2spk": [true[n] for n in keep]}
    store.ingest(matrix, name="x", ids=ids, utt2spk=wrong, **options)
    before = table(store, WINDOWS)
    store.fix_relabel("u0", "Anselm")
    store.fix_merge("Gasp", "Gaspard")
    store.fix_exclude("u9")
    # A second model may come with the source's labels, and a third with the corrected ones.
    store.ingest(matrix[:, :4], name="y", ids=ids, utt2spk=wrong, **options)
    store.ingest(matrix[:, 4:], name="z", ids=ids, utt2spk=true, **options)
    for name, part in {"x": matrix, "y": matrix[:, :4], "z": matrix[:, 4:]}.items():
        clean.ingest(part[keep], name=name, **kept, **options)
    assert table(store, WINDOWS) == table(clean, WINDOWS)
    figures = [table(s, FIGURES.format(s.evaluate_open_set())) for s in (store, clean)]
    assert figures[0] == figures[1]
    assert states(store) == ["applied"] * 3
    for _ in range(3):
        store.fix_undo()
    assert table(store, WINDOWS) == before
    with pytest.raises(EvalstoreError, match="no audio for a manifest"):
        store.write_manifest(tmp_path / "out.csv")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_manifest_reads_back_to_the_same_corpus(source, tmp_path, suffix):
    folder, rows, _ = source
    cells = {
        "00": {"start": 0.125, "end": 1.125, "duration": 1},
        "01": {"start": 1 / 3, "session": "-x6uYq", "language": "ko"},
        "02": {"=sum": "@cmd", "level": "-3.5", "said": '"Hi", he said.\nBye'},
        "03": {"id": "007", "lang": "other", "channel": "telephone"},
    }
    store = filled(folder, f"odd-{suffix}", changed(rows, cells), embed=False)
    odd = ["=1+1", "#N/A", " padded ", '"quoted"', "'tick", "김\x1b[2J", "a \r\n b"]
    for number, name in enumerate(odd):
        store.fix_relabel(f"{number}2.wav", name, new=True)
    store.fix_exclude("10.wav")
    out = tmp_path / f"out.{suffix}"
    assert store.write_manifest(out) == 27
    back = Store(tmp_path / "back.duckdb")
    back.ingest(out)
    sql = "select * exclude (corpus, listed_path) from segments order by name"
    assert table(back, sql) == table(store, sql)
    assert set(odd) < set(speakers(back).values())
    if suffix == "csv":
        written = [cell for row in csv.reader(out.open(encoding="utf-8")) for cell in row]
        assert [cell for cell in written if cell.strip()[:1] in tuple("=+-@")] == ["-3.5"]

    store.ingest(out, name="ward")
    assert table(back, sql) == table(store, sql)
    assert states(store) == ["in source"] * 7 + ["gone"]
    with pytest.raises(EvalstoreError, match="among the store's inputs"):
        store.write_manifest(out)


def test_a_broken_quoted_cell_is_a_bad_row(source, tmp_path):
    folder, rows, _ = source
    broken = changed(rows, {"00": {"speaker": '"Ans', "evalstore:quoted": "yes"}})
    with pytest.raises(EvalstoreError, match=r"line 2.*no JSON string"):
        Store(tmp_path / "new.duckdb").ingest(write_rows(folder / "broken.csv", broken))
