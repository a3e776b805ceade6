"""Folders, bad input, and ingesting again."""

import inspect
import random
import shutil
import zlib

import numpy as np
import pytest
import soundfile as sf

from evalstore import EvalstoreError, Store
from evalstore.commands.ingest import ingest
from evalstore.etl.corpora.segments import check
from evalstore.etl.corpora.sources import Options, read_source
from evalstore.etl.windows import plan_windows
from evalstore.schema import vectors


def clips(folder, *names, seconds=1.0, channels=1, rate=8000):
    """Noise that differs with the name."""
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        sf.write(path, rng.uniform(-0.5, 0.5, (round(seconds * rate), channels)), rate)
    return folder


def saved(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def rows(store, columns, table="segments"):
    found = store.sql(f"select {columns} from {table} order by all")
    return list(zip(*(column.to_pylist() for column in found.columns), strict=True))


def refusal(store, path, **options):
    """The message of an ingest that must fail and leave the store's bytes as they were."""
    before = store.path.exists() and store.path.read_bytes()
    with pytest.raises(EvalstoreError) as caught:
        store.ingest(path, **options)
    assert (store.path.exists() and store.path.read_bytes()) == before
    return str(caught.value)


def plan(store, corpus):
    with store.db.write() as con:
        plan_windows(con, [corpus], [0.1], 1, 2)
    return planned(store)


def planned(store):
    joined = "planned_windows p join windows w using (window_id)"
    return rows(store, "w.speaker, role, position, window_id", joined)


def test_a_folder_is_read_below_its_wrappers(store, tmp_path):
    root = tmp_path / "corpus, 2024 "
    inner = clips(root / "Libri/dev", "007/s1/a.WAV", "007/s2/deep/b.flac", "bo/c.wav")
    clips(root, ".cache/x/d.wav", "__MACOSX/Libri/e.wav")
    saved(inner / "bo/._c.wav", "resource fork")
    saved(root / "docs/README.txt", "not audio")
    (inner / "bo/loop").symlink_to(inner)
    (inner / "bo/up").symlink_to(tmp_path)
    (inner / "cy").symlink_to(clips(tmp_path / "elsewhere", "s9/f.wav"))
    summary = store.ingest(root)
    assert rows(store, "name, speaker, session, end_s") == [
        ("Libri/dev/007/s1/a.WAV", "007", "s1", 1),
        ("Libri/dev/007/s2/deep/b.flac", "007", "s2", 1),
        ("Libri/dev/bo/c.wav", "bo", None, 1),
        ("Libri/dev/cy/s9/f.wav", "cy", "s9", 1),
    ]
    assert (summary.corpus, summary.speakers, summary.sessions) == ("corpus-2024", 3, 3)
    assert rows(store, "min(path)") == [(str(inner / "007/s1/a.WAV"),)]


def test_a_doubtful_folder_shows_its_readings_and_each_works(store, tmp_path):
    names = [f"all/{language}/p{i}/a.wav" for language in ("de", "en") for i in range(6)]
    root = clips(tmp_path / "corpus", *names)
    message = refusal(store, root)
    for layout, count in (
        ("*/speaker/session", 2),
        ("*/*/speaker/session", 6),
        ("*/speaker/speaker/session", 12),
    ):
        assert f"--layout '{layout}' gives {count} speakers" in message
        assert len({e.speaker for e in read_source(root, Options(layout)).entries}) == count
    summary = store.ingest(root, layout="subset/language+speaker/speaker/clip")
    assert (summary.speakers, summary.languages, summary.sessions) == (12, 2, 0)
    assert rows(store, "distinct attributes['subset']") == [("all",)]


def test_a_flat_folder_takes_speakers_from_file_names(store, tmp_path):
    root = clips(tmp_path / "flat", "3_jo_0.wav", "4_al_1.wav")
    saved(root / "labels.csv", "path,speaker")
    assert "may be manifests: labels.csv" in refusal(store, root)
    assert "names no speaker" in refusal(store, root, layout="language")
    assert "3_jo_0.wav: has no speaker" in refusal(store, root, layout="{speaker}-*")
    store.ingest(root, layout="{digit}_{speaker}_*")
    assert rows(store, "speaker, attributes['digit']") == [("al", "4"), ("jo", "3")]


def test_all_bad_rows_are_reported_together_or_skipped(store, tmp_path, cli):
    clips(tmp_path, *(f"{name}.wav" for name in "abcd"))
    shutil.copy(tmp_path / "b.wav", tmp_path / "copy.wav")
    (tmp_path / "cut.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:5000])
    saved(tmp_path / "text.wav", "not audio")
    faults = {
        "gone.wav,s,,": "gone.wav is missing",
        "cut.wav,s,,": "cut.wav is truncated",
        "text.wav,s,,": "text.wav cannot be decoded",
        "a.wav,,,": "has no speaker",
        ",s,,": "has no path",
        "a.wav,s,0,3": "runs past the end",
        "a.wav,s,0.5,0.2": "is no stretch",
        "a.wav,s,-1,0.2": "is no stretch",
        "a.wav,s,soon,": "'soon' is not a number",
        "a.wav,s,nan,": "'nan' is not a number",
        "a.wav,s,0,5,1": "more cells",
        "b.wav,s,,": "also speaker t's",
        "copy.wav,t,,": "also speaker s's",
        "c.wav,s,0,0.6": "also speaker t's",
        "c.wav,t,0.5,1": "also speaker s's",
    }
    good = ["d.wav,s,0,0.5", "d.wav,t,0.5,1.02"]
    manifest = saved(tmp_path / "list.csv", "path,speaker,start,end", *faults, *good)
    message = refusal(store, manifest)
    for number, cause in enumerate(faults.values(), 2):
        [line] = [x for x in message.splitlines() if x.startswith(f"  {manifest}, line {number}:")]
        assert cause in line
    assert "--skip-bad" in message
    assert "Skipped 15 bad rows" in cli("ingest", manifest, "--skip-bad").stdout
    assert rows(store, "line", "skipped_rows") == [(number,) for number in range(2, 17)]
    assert rows(store, "name") == [("d.wav@0-0.5",), ("d.wav@0.5-1",)]
    assert refusal(store, manifest) == message
    store.ingest(saved(manifest, "path,speaker,start,end", *good))
    assert not rows(store, "line", "skipped_rows")


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        ([], {}, "is empty"),
        (["path,speaker"], {}, "lists no segments"),
        (["path,talker", "a.wav,s"], {}, "no speaker column. Its columns are: path, talker"),
        (["path,speaker,Speaker", "a.wav,s,t"], {}, "more than once"),
        (["path,speaker", 'a.wav,"s', "b.wav,t"], {}, "line 2: a quoted cell is not closed"),
        (
            ["id,path,speaker", "1,a.wav,s", "1,b.wav,s"],
            {},
            "line 3: the id 1 is also that of line 2",
        ),
        (["path,speaker,channel", "a.wav,s,1"], {}, "no channel 1"),
        (["path,speaker", "gone.wav,s"], {"skip_bad": True}, "is missing"),
        (["path,speaker", "https://example.invalid/a.wav,s"], {}, "is a URL"),
        (["path,speaker", "a.wav,s"], {"column": {"session": "day"}}, "no day column"),
        (["path,speaker", "a.wav,s"], {"column": {"voice": "x"}}, "no field 'voice'"),
        (["path,speaker", "a.wav,s"], {"layout": "speaker"}, "does not apply"),
        (["path,speaker", "a.wav,s"], {"encoding": "nonsense"}, "is not known"),
        (["path,speaker", "a.wav,s"], {"name": "a,b"}, "no comma"),
        (["path,speaker", "a.wav,s"], {"sheet": "one"}, "--sheet does not apply"),
        (["path,speaker", "a.wav,s"], {"column": "speaker=x"}, "maps fields to headers"),
    ],
)
def test_a_bad_manifest_leaves_no_store(store, tmp_path, lines, options, cause):
    clips(tmp_path, "a.wav", "b.wav")
    assert cause in refusal(store, saved(tmp_path / "list.csv", *lines), **options)


def test_a_bad_source_or_store_is_named(store, tmp_path):
    assert "does not exist" in refusal(store, tmp_path / "nowhere")
    assert "holds no audio" in refusal(store, tmp_path)
    root = clips(tmp_path / "corpus", "a/1.wav", "b/2.wav", "stray.wav")
    (root / "b/3.wav").symlink_to(tmp_path / "unmounted.wav")
    assert "one audio file" in refusal(store, root / "stray.wav")
    message = refusal(store, root)
    assert "stray.wav: has no speaker" in message
    assert "3.wav: is a link to something that is missing" in message
    assert "not an evalstore store" in refusal(Store(saved(tmp_path / "notes.txt", "x")), root)


def test_doubtful_labels_are_pointed_out(tmp_path, cli):
    root = clips(tmp_path / "corpus", "en/Ann/1.wav", "en/ann2/2.wav", "de/ann2/3.wav")
    notes = cli("ingest", root, "--layout", "language/speaker").stderr
    assert "1 speaker label found under several folders, such as ann2" in notes
    manifest = saved(root / "list.csv", "path,speaker", "en/Ann/1.wav,Ann", "en/ann2/2.wav,ann")
    notes = cli("ingest", manifest).stderr
    assert "'Ann' and 'ann' count as different speakers" in notes
    assert "list and corpus share 2 recordings" in notes


def test_ingesting_again_writes_nothing_and_keeps_the_marks(store, tmp_path, cli):
    root = clips(tmp_path / "corpus", "a/1.wav", "b/2.wav", "stray.wav")
    cli("ingest", root, "--name", "mine", "--skip-bad", "--provisional", "--synthetic")
    plan(store, "mine")
    before = store.path.read_bytes()
    assert "Nothing changed" in cli("ingest", root, "--skip-bad").stdout
    assert store.path.read_bytes() == before
    assert "now count as confirmed" in cli("ingest", root, "--skip-bad", "--no-provisional").stderr
    assert rows(store, "corpus, provisional, synthetic", "corpora") == [("mine", False, True)]


def test_the_method_and_the_command_have_the_same_options():
    flags = {option.opts[0].removeprefix("--").replace("-", "_") for option in ingest.params}
    keywords = {name.rstrip("_") for name in inspect.signature(Store.ingest).parameters}
    assert flags - {"db"} == keywords - {"self"}


def test_audio_that_is_not_read_is_not_passed_over(tmp_path):
    root = clips(tmp_path, "a/1.wav", "b/2.wav")
    for name in ("a/1.pcm", "b/3.AMR", "b/notes.txt"):
        saved(root / name, "x")
    assert [row.place.file.name for row in read_source(root, Options()).bad] == ["3.AMR"]


def test_a_changed_source_is_mirrored_and_keeps_its_vectors(store, tmp_path):
    clips(tmp_path, *(f"{i}.wav" for i in range(4)))
    manifest = saved(tmp_path / "list.csv", "path,speaker", "0.wav,a", "1.wav,b", "2.wav,c")
    store.ingest(manifest)
    before = plan(store, "list")
    with store.db.write() as con:
        vectors.append(con, "m", np.array([row[3] for row in before]), np.ones((9, 2), "f4"))
    summary = store.ingest(saved(manifest, "path,speaker", "0.wav,a", "1.wav,b2", "3.wav,d"))
    assert (summary.added, summary.removed, summary.relabelled, summary.moved) == (1, 1, 1, 0)
    after = planned(store)
    assert after[:6] == [*before[:3], *(("b2", *row[1:]) for row in before[3:6])]
    assert [row[0] for row in after[6:]] == ["d"] * 3
    embedded = rows(store, "speaker", "embeddings join windows using (window_id)")
    assert embedded == [(speaker,) for speaker in ("a", "b2", "c") for _ in range(3)]


def test_a_moved_folder_keeps_its_windows_and_another_source_is_refused(store, tmp_path):
    root = clips(tmp_path / "old/corpus", "a/1.wav", "b/2.wav")
    store.ingest(root)
    with store.db.write() as con:
        plan_windows(con, ["corpus"], [0.1], 4, 5)
    before = plan(store, "corpus")
    moved = (tmp_path / "old").rename(tmp_path / "new") / "corpus"
    summary = store.ingest(moved)
    assert (summary.added, summary.removed, summary.moved) == (0, 0, 2)
    assert planned(store) == before
    paths = rows(store, "distinct path", "windows")
    assert paths == [(str(moved / "a/1.wav"),), (str(moved / "b/2.wav"),)]
    assert "--name" in refusal(store, clips(tmp_path / "other/corpus", "a/1.wav", "c/3.wav"))


def test_shuffled_and_repeated_rows_give_the_same_segments(tmp_path):
    clips(tmp_path, *(f"{i}.wav" for i in range(6)))
    lines = [f"{i}.wav,p{i % 2},s{i},{t},{t + 0.6}" for i in range(6) for t in (0, 0.25)]
    lines.append("0.wav,p0,again,0,0.6")
    first, second = (
        check(
            read_source(
                saved(tmp_path / "m.csv", "path,speaker,session,start,end", *order), Options()
            )
        )
        for order in (lines, random.Random(0).sample(lines * 2, 2 * len(lines)))
    )
    assert first.segments == second.segments
    assert len({segment.name for segment in first.segments}) == 13


def test_real_speech_fills_the_published_counts(store, shared_data):
    summary = store.ingest(shared_data / "speech/manifest.csv")
    assert (summary.corpus, summary.speakers, summary.segments) == ("speech", 373, 4064)
    assert summary.fillable == {2: 195, 4: 109, 8: 75}
    with store.db.write() as con:
        assert plan_windows(con, ["speech"]).speakers == {2: 195}


def test_real_one_second_clips_are_planned_at_one_second(store, shared_data):
    """The source's own counts: 1,181 speakers, of whom 629 have five clips."""
    summary = store.ingest(shared_data / "crowd/manifest.csv")
    assert (summary.speakers, summary.n_enroll + summary.n_probes) == (1181, 5)
    assert summary.fillable == {1: 629}


@pytest.mark.parametrize(("seconds", "length"), [(0.7, "0.7 s"), (0.4, "whole segments")])
def test_short_clips_reach_a_report_with_no_options(store, cli, tmp_path, seconds, length):
    names = [f"s{speaker}/{clip}.wav" for speaker in range(12) for clip in range(6)]
    said = cli("ingest", clips(tmp_path / "words", *names, seconds=seconds)).output
    assert f"embed takes {length}." in said
    assert f"4 enrolment and 2 probe windows: 12 at {length}." in said
    for model in ("mfcc", "ltas"):
        assert f"embed takes {length}." in cli("embed", model, "--costs", "never").output
    assert rows(store, "distinct seconds", "windows") == [(seconds,)]
    assert rows(store, "model, count(*)", "embeddings group by all") == [("ltas", 72), ("mfcc", 72)]
    cli("report")
    assert rows(store, "distinct model", "open_set_summary") == [("ltas",), ("mfcc",)]


def test_a_corpus_that_fills_no_length_is_told_so(cli, tmp_path):
    said = cli("ingest", clips(tmp_path / "words", "a/1.wav", "b/1.wav")).output
    assert "No speaker has audio for 1 enrolment and 2 probe windows" in said


def test_labels_are_not_lost_to_a_forgotten_option_or_manifest(store, tmp_path, caplog):
    folder = clips(tmp_path / "calls", "a/1.wav", "b/2.wav")
    manifest = saved(
        folder / "manifest.csv", "path,speaker,lang,성별", "a/1.wav,a,ko,f", "b/2.wav,b,en,m"
    )
    store.ingest(manifest, column={"gender": "성별"})
    assert rows(store, "attributes['gender']") == [("f",), ("m",)]
    assert "was read with --column" in refusal(store, manifest)
    assert store.ingest(manifest, relabel=True).relabelled == 2
    assert "has language, 성별 from" in refusal(store, folder)
    assert "manifest.csv, ingest that file" in caplog.text
    saved(manifest, "path,speaker", "a/1.wav,a", "b/2.wav,b")
    assert store.ingest(manifest).relabelled == 2


def test_another_kind_of_file_is_pointed_to_its_option(store, tmp_path):
    assert "--as trials" in refusal(
        store, saved(tmp_path / "list.txt", "1 a.wav b.wav", "0 a.wav c.wav")
    )
