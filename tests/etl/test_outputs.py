"""A file that a command writes is what its name says, and never replaces an input."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sharing_support as support


@pytest.fixture
def folder(store, tmp_path_factory):
    rich = support.made_once(support.rich, tmp_path_factory)
    support.copy_of(rich, store.path)
    return rich.path.parent


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("report leave-one-out --table slices -o", f"{support.CORPUS}/manifest.csv"),
        ("report leave-one-out -o", "rival.txt"),
        ("sql select(1) --format csv -o", f"{support.CORPUS}/Oxblood/fridayvisit/utterance.wav"),
        ("write trials pairs -o", "pairs.txt"),
        ("write scores rival -o", "rival.txt"),
        ("write embeddings mfcc -o unwritten.ark --utt2spk", "pairs.txt"),
        ("rule leave-one-out --model mfcc -o", "scored.uem"),
        ("diarize unread.wav --model mfcc -o", "truth.rttm"),
    ],
)
def test_an_input_is_never_overwritten(folder, cli, monkeypatch, command, victim):
    monkeypatch.chdir(folder)
    before = (folder / victim).read_bytes()
    assert "among the store's inputs" in cli(*command.split(), victim, ok=False).stderr
    assert (folder / victim).read_bytes() == before


@pytest.mark.parametrize(
    ("command", "victims"),
    [
        (
            "x.npy --as embeddings --ids ids.txt --utt2spk who.txt --speakers about.csv",
            "x.npy ids.txt who.txt about.csv",
        ),
        (
            "key.txt --as trials --enrolments sides.txt --utt2spk who.txt --speakers about.parquet",
            "sides.txt who.txt about.parquet",
        ),
        ("voices --speakers about.csv", "about.csv link.csv"),
    ],
)
def test_nor_is_any_other_file_that_an_ingest_read(cli, tmp_path, monkeypatch, command, victims):
    monkeypatch.chdir(tmp_path)
    support.write_corpus(tmp_path / "voices", ["a", "b"])
    np.save("x.npy", np.eye(4))
    pq.write_table(pa.table({"speaker": ["a", "b"], "gender": ["f", "m"]}), "about.parquet")
    for name, text in {
        "ids.txt": "u1\nu2\nu3\nu4\n",
        "who.txt": "u1 a\nu2 a\nu3 b\nu4 b\n",
        "about.csv": "speaker,gender\na,f\nb,m\n",
        "key.txt": "one u2 target\none u3 nontarget\n",
        "sides.txt": "one u1\n",
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.csv").symlink_to("about.csv")
    cli("ingest", *command.split())
    for victim in victims.split():
        before = (tmp_path / victim).read_bytes()
        assert "inputs" in cli("sql", "select 1", "--format=csv", "-o", victim, ok=False).stderr
        assert (tmp_path / victim).read_bytes() == before


def test_in_a_folder_that_was_ingested_only_labels_are_spared(store, cli, tmp_path):
    labels = tmp_path / "a.rttm"
    labels.write_text("SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>\n")
    store.ingest(tmp_path, as_="rttm", name="truth")
    assert "inputs" in cli("sql", "select 1", "--format=csv", "-o", labels, ok=False).stderr
    for number in (1, 2):
        cli("sql", f"select {number} as n", "-o", tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "n\n2\n"
    assert "evaluate diarization" in cli("report", ok=False).stderr


def test_an_extension_is_met_or_refused(folder, cli, store, tmp_path):
    cli("sql", "from segments", "-o", tmp_path / "rows.parquet")
    assert pq.read_table(tmp_path / "rows.parquet")["name"] == store.sql("from segments")["name"]
    assert "--format" in cli("sql", "select 1", "-o", tmp_path / "rows.xlsx", ok=False).stderr
    assert "--parquet" in cli("export", tmp_path / "copy.parquet", ok=False).stderr
    assert {path.name for path in tmp_path.iterdir()} == {store.path.name, "rows.parquet"}
