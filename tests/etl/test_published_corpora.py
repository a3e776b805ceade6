"""Lists with no header, video, split folders, and the speaker tables of public corpora."""

import av
import numpy as np
import openpyxl
import pytest
from scipy.signal import correlate
from test_ingest import clips, refusal, saved
from test_shards import causes, labels, read

from evalstore.etl.audio import AudioError, read_spans
from evalstore.etl.probe import probe

PATHS = ["ann/v1/1.wav", "ann/v2/2.wav", "bo/v3/3.wav", "bo/v4/4.wav"]
FOLDERS = [("ann", "v1"), ("ann", "v2"), ("bo", "v3"), ("bo", "v4")]
NOISE = np.convolve(np.random.default_rng(0).normal(0, 0.2, 48000), np.ones(4) / 4, "same")


def listed(folder, pattern, name="list.txt", paths=PATHS):
    lines = [
        pattern.format(path=path, speaker=path.split("/")[0], n=n, odd=1 + n % 2 * 2, root=folder)
        for n, path in enumerate(paths)
    ]
    return saved(clips(folder, *paths) / name, *lines)


@pytest.mark.parametrize(
    ("pattern", "options", "attributes"),
    [
        ("{speaker} {path}", {}, {}),
        ("{root}/{path}\t{speaker}", {}, {}),
        ('"{speaker}","{path}"', {}, {}),
        ("{path}", {}, {}),
        ("{odd} {path}", {}, {"split": "1"}),
        ("u{n} {path}", {"column": {"id": "1"}}, {}),
        ("{path}|some words", {"layout": "speaker/session"}, {"column2": "some words"}),
    ],
)
def test_a_list_with_no_header_is_read_as_its_folders(tmp_path, pattern, options, attributes):
    found = read(listed(tmp_path, pattern), **options)
    assert [(s.speaker, s.session) for s in found] == FOLDERS
    assert dict(found[0].attributes) == attributes


def test_columns_go_by_number(store, tmp_path):
    file = listed(tmp_path, "{path},{n},1,2", "list.csv")
    chosen = {"path": "1", "speaker": "2", "gender": "4"}
    right = [(p, str(n), {"column3": "1", "gender": "2"}) for n, p in enumerate(PATHS)]
    assert labels(file, column=chosen) == right
    book = openpyxl.Workbook()
    for n, path in enumerate(PATHS):
        book.active.append([path, n, 1, 2])
    book.save(tmp_path / "list.xlsx")
    assert labels(tmp_path / "list.xlsx", column=chosen) == right
    for wrong in ("0", "5", "who"):
        assert "number, from 1 to 4" in refusal(store, file, column={"speaker": wrong})
    for path, speaker in (("0", "1"), ("clip.wav", "who")):
        saved(file, f"{path},{speaker}", f"{PATHS[0]},x")
        assert labels(file, column={"path": path, "speaker": speaker}) == [(PATHS[0], "x", {})]


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("{n} {path}", PATHS),
        ("happy {path}", PATHS),
        ("{speaker} {path} {n}", PATHS),
        ("{odd} {path}", ["mon/1.wav", "mon/2.wav", "tue/3.wav", "tue/4.wav"]),
        ("{speaker} {path}", ["train/a/1.wav", "test/b/2.wav"]),
    ],
)
def test_an_unclear_list_is_refused_with_its_options(store, tmp_path, pattern, paths):
    message = refusal(store, listed(tmp_path, pattern, paths=paths))
    assert "--column speaker=1" in message
    assert "--layout" in message


def test_a_list_s_uneven_rows_are_bad(tmp_path):
    lines = ("ann ann/v1/1.wav", "bo bo/v3/3.wav", "bo bo/my clip.wav", "bo")
    found = causes(saved(clips(tmp_path, *PATHS) / "list.txt", *lines))
    assert found == {", line 3": "has more than 2 columns", ", line 4": "has no path"}


@pytest.mark.parametrize(
    ("paths", "layout", "count"),
    [
        (["enroll/a-1.wav", "test/a-2.wav", "test/b-1.wav", "test/c-1.wav"], "*/{speaker}-*", 3),
        (["data/a_1.wav", "eval/a_2.wav"], "*/{speaker}_*", 1),
        (["x/vox_dev_wav/a/1.wav", "x/vox_test_wav/b/1.wav"], "*/*/speaker/session", 2),
        (["Train/a/1.wav", "dev-clean/b/1.wav", "dev-other/c/1.wav"], "*/speaker/session", 3),
    ],
)
def test_splits_are_not_taken_for_people(store, tmp_path, paths, layout, count):
    assert f"--layout '{layout}' gives {count} speaker" in refusal(store, clips(tmp_path, *paths))
    assert len({s.speaker for s in read(tmp_path, layout=layout)}) == count


def test_people_may_be_called_dev_and_sessions_test(tmp_path):
    clips(tmp_path, "Dev/enroll/1.wav", "ann/test/1.wav", "bo/test/1.wav")
    assert [s.speaker for s in read(tmp_path)] == ["Dev", "ann", "bo"]


def test_other_files_in_a_folder_take_one_line(tmp_path, caplog):
    caplog.set_level("INFO")
    clips(tmp_path, "a/1.flac", "b/1.flac")
    for name in (*(f"a/{n}.trans.txt" for n in range(30)), "BOOKS.TXT", "b/2.raw", "b/take3"):
        saved(tmp_path / name, "x")
    assert len(read(tmp_path)) == 2
    assert caplog.messages == [
        "Passed over files that are not named as audio: 31 .txt, 1 with no extension, 1 .raw."
    ]


def film(path, codec, picture_s=3, options=None):
    """Three seconds of noise, with a picture that may last longer."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w", options=options) as file:
        video = file.add_stream("mpeg4", 2, width=32, height=32)
        if codec:
            audio = file.add_stream(codec, 16000, layout="mono")
            frame = av.AudioFrame.from_ndarray(NOISE[None].astype("f4"), "fltp", "mono")
            frame.sample_rate, frame.pts = 16000, 0
            file.mux(audio.encode(frame) + audio.encode(None))
        for _ in range(2 * picture_s):
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), "u1"))))
        file.mux(video.encode(None))
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mkv", "aac"), ("mkv", "libopus"), ("mkv", "flac"), ("mov", "aac"), ("mov", "pcm_s16le")],
)
def test_a_video_s_audio_is_in_time_and_must_be_whole(tmp_path, suffix, codec):
    path = film(
        tmp_path / f"a.{suffix}", codec, 6, {"movflags": "faststart"} if suffix == "mov" else None
    )
    assert probe(path).duration_s == pytest.approx(3, abs=0.07)
    [heard] = read_spans(path, [(1, 1)])
    assert abs(correlate(NOISE, heard, "valid").argmax() - 16000) <= 8
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AudioError, match="truncated"):
        probe(path)


def test_a_video_is_taken_once_or_named(tmp_path, caplog):
    caplog.set_level("INFO")
    clips(tmp_path, "a/1.wav", "b/5.wav", "b/5.flac")
    for name, codec in (("a/1.mkv", "flac"), ("a/2.MOV", "aac"), ("b/3.mkv", None)):
        film(tmp_path / name, codec)
    saved(tmp_path / "b/4.avi", "x")
    assert causes(tmp_path) == {
        "/b/3.mkv": "holds no audio that can be decoded",
        "/b/4.avi": "is in a format that is not read",
    }
    assert "converted copy beside them: 1 .mkv, 1 .wav." in caplog.text


def test_a_clip_in_several_formats_is_one_segment(store, tmp_path):
    clips(tmp_path / "in", "a/1.flac", "a/1.ogg", "a/2.ogg", "b/1.flac")
    store.ingest(tmp_path / "in")
    paths = store.sql("select path from segments order by path")["path"].to_pylist()
    assert [path[-8:].lstrip("/") for path in paths] == ["a/1.flac", "a/2.ogg", "b/1.flac"]


def test_files_of_one_stem_and_other_lengths_are_other_speech(store, tmp_path):
    clips(tmp_path / "in", "a/1.flac", "b/1.flac")
    store.ingest(clips(tmp_path / "in", "a/1.ogg", seconds=2))
    assert len(store.sql("from segments")) == 3


@pytest.mark.parametrize(
    ("speaker", "lines", "right"),
    [
        (
            "60",
            ["; a | b", ";", ";ID  |SEX| SUBSET |MINUTES| NAME", '60  | M | dev | 2.1 | |X|"Y, Z'],
            {"sex": "M", "gender": "M", "subset": "dev", "minutes": "2.1", "name": '|X|"Y, Z'},
        ),
        (
            "p280",
            ["ID  AGE  GENDER  ACCENTS  REGION COMMENTS ", "280  25  F  Odd  Far  Away (a, b)"],
            {"age": "25", "gender": "F", "accents": "Odd", "region": "Far Away"}
            | {"comments": "(a, b)"},
        ),
        (
            "id00012",
            ["\ufeffVoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \r", "id00012 ,n000012 ,m ,dev \r"],
            {"vggface2 id": "n000012", "gender": "m", "set": "dev"},
        ),
        ("ann", ["ann f", "bo m"], {"gender": "f"}),
        ("ann", ["spk  Sex age", "ann  F   30"], {"sex": "F", "gender": "F", "age": "30"}),
        ("71", ["speaker,gender,sex", "71.0,x,f", "71.5,m,m"], {"gender": "x", "sex": "f"}),
        ("71", ["speaker;gender", "71,0;f", "71.000;m"], {"gender": "f"}),
        ("71.0", ["speaker,gender", "71,f", "710,m"], {"gender": "f"}),
    ],
)
def test_speaker_tables_as_published(tmp_path, speaker, lines, right):
    corpus = clips(tmp_path / "corpus", f"{speaker}/1.wav")
    [(_, _, attributes)] = labels(corpus, speakers=saved(tmp_path / "about.txt", *lines))
    assert attributes == right


def test_a_dialect_s_bad_row_has_its_line(tmp_path):
    lines = ("ID AGE GENDER ACCENTS REGION", "", "p1  F  Odd  Far", "p2 20 M Odd")
    table = saved(tmp_path / "info.txt", *lines)
    found = causes(clips(tmp_path / "corpus", "p1/1.wav", "p2/1.wav"), speakers=table)
    assert found == {f"{table}, line 3": "is no row of VCTK's speaker-info.txt"}


def test_a_manifest_s_sex_is_gender_unless_told(tmp_path):
    manifest = saved(clips(tmp_path, "1.wav") / "m.csv", "path,speaker,Sex", "1.wav,a,f")
    table = saved(tmp_path / "about.csv", "speaker,gender", "a,m")
    assert labels(manifest, speakers=table)[0][2] == {"sex": "f", "gender": "f"}
    assert labels(manifest, column={"gender": ""})[0][2] == {"sex": "f"}
