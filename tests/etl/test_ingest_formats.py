"""Every way of listing one corpus gives the same segments."""

import gzip
import json
import unicodedata

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_ingest import clips, refusal, rows, saved

from evalstore import EvalstoreError
from evalstore.etl.corpora.pipes import audio_source
from evalstore.etl.corpora.segments import check
from evalstore.etl.corpora.sources import Options, read_source
from evalstore.etl.faults import RowError
from evalstore.etl.numbers import Numbers

HEADER = ("id", "path", "speaker", "start", "end", "gender")
ROWS = [
    ("007", "wav/a.wav", "007", 0, 0.5, "f"),
    ("1e5", "wav/a.wav", "NA", 0.5, 1.25, "m"),
    ("100000", "wav/목소리.wav", "김민수", 0.25, 2, "m"),
]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in (HEADER, *ROWS))
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


@pytest.fixture
def folder(tmp_path):
    return clips(tmp_path, "wav/a.wav", "wav/목소리.wav", seconds=2)


def checked(path, **options):
    return check(read_source(path, Options(**options)))


def segments(path, **options):
    """What a store would be given, which must have no bad row."""
    found = checked(path, **options)
    assert not found.bad
    return sorted(found.segments)


def causes(path, **options):
    return [(row.place.number, row.cause) for row in checked(path, **options).bad]


def json_lines(path, records):
    return saved(path, *map(json.dumps, records))


def supervisions(shift=0):
    return [
        {
            "id": i,
            "recording_id": p,
            "start": a - shift,
            "duration": b - a,
            "channel": 0,
            "speaker": s,
            "gender": g,
        }
        for i, p, s, a, b, g in ROWS
    ]


def recording(path, channels=(0,)):
    source = {"type": "file", "channels": channels, "source": path}
    return {"id": path, "sources": [source], "sampling_rate": 8000}


def kaldi(folder):
    data = folder / "data/train"
    saved(
        data / "wav.scp",
        "a.wav wav/a.wav",
        "목소리.wav\tsox wav/목소리.wav -t wav - |",
        "unused x.wav",
    )
    saved(
        data / "segments", *(f"{i} {p[4:]} {a} {-1 if b == 2 else b}" for i, p, _, a, b, _ in ROWS)
    )
    saved(data / "utt2spk", *(f"{row[0]} {row[2]}" for row in ROWS))
    saved(data / "spk2gender", *(f"{row[2]} {row[5]}" for row in ROWS))
    saved(data / "utt2lang", "007 ko")
    return data


def nemo(folder):
    return json_lines(
        folder / "train.json",
        (
            {
                "id": i,
                "audio_filepath": str(folder / p),
                "label": s,
                "offset": a,
                "duration": b - a,
                "gender": g,
            }
            for i, p, s, a, b, g in ROWS
        ),
    )


def speechbrain_csv(folder):
    lines = (
        f"{i},2.0,$data_root/{p},{a * 8000:.0f},{b * 8000:.0f},{s},{g}" for i, p, s, a, b, g in ROWS
    )
    return saved(folder / "train.csv", "ID, duration,wav,start,stop,spk_id,gender", *lines)


def speechbrain_json(folder):
    items = {
        i: {
            "wav": {"file": "{data_root}/" + p, "start": a * 8000, "stop": b * 8000},
            "spk_id": s,
            "gender": g,
        }
        for i, p, s, a, b, g in ROWS
    }
    return saved(folder / "train.json", json.dumps(items, indent=2))


def wespeaker(folder):
    keys = ("key", "wav", "spk", "start", "end", "gender")
    return json_lines(folder / "raw.list", (dict(zip(keys, row, strict=True)) for row in ROWS))


def lhotse_pair(folder):
    for kind, items in (
        ("recordings", [recording(row[1]) for row in ROWS[1:]]),
        ("supervisions", supervisions()),
    ):
        path = folder / f"x_{kind}_dev.jsonl.gz"
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, items)).encode()))
    return path


def lhotse_cuts(folder):
    cuts = [
        {"id": "cut", "start": row[3], "duration": 2 - row[3], "recording": recording(row[1])}
        | {"supervisions": [supervisions(row[3])[index]]}
        for index, row in enumerate(ROWS)
    ]
    return saved(folder / "cuts.json", json.dumps(cuts, indent=1))


def parquet(folder):
    records = [record | {"audio": {"bytes": b"\xff"}, "tags": ["x"]} for record in RECORDS]
    pq.write_table(pa.Table.from_pylist(records), folder / "m[1].parquet")
    return folder / "m[1].parquet"


def parquet_of_bytes(folder):
    records = [
        {key: cell.encode() if isinstance(cell, str) else cell for key, cell in record.items()}
        for record in RECORDS
    ]
    pq.write_table(pa.Table.from_pylist(records), folder / "m.parquet")
    return folder / "m.parquet"


def parquet_of_categories(folder):
    table = pa.Table.from_pylist([record | {"session": None} for record in RECORDS])
    columns = {
        name: column.cast(pa.float32()) if name in ("start", "end") else column.dictionary_encode()
        for name, column in zip(HEADER, table.columns, strict=False)
    }
    pq.write_table(pa.table(columns | {"session": table["session"]}), folder / "m.parquet")
    return folder / "m.parquet"


def plain_csv(folder):
    return saved(folder / "list.csv", CLEAN)


def xlsx(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the recordings"])
    sheet = book.create_sheet("clips")
    for row in (["Corpus"], [], HEADER, *ROWS):
        sheet.append(row)
    sheet["C4"].value, sheet["C4"].number_format = 7, "000"
    sheet.merge_cells("F5:F6")
    book.save(folder / "list.xlsx")
    return folder / "list.xlsx"


@pytest.mark.parametrize(
    "write",
    [
        kaldi,
        nemo,
        speechbrain_csv,
        speechbrain_json,
        wespeaker,
        lhotse_pair,
        lhotse_cuts,
        parquet,
        parquet_of_bytes,
        parquet_of_categories,
        xlsx,
        plain_csv,
    ],
)
def test_each_format_gives_the_same_segments(folder, write):
    assert [
        (s.name, s.listed_path, s.speaker, s.start_s, s.end_s, dict(s.attributes)["gender"])
        for s in segments(write(folder))
    ] == sorted(ROWS)


def test_a_file_as_people_save_it_changes_nothing(store, folder):
    header, body = CLEAN.split("\n", 1)
    european = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",250")
    variants = [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        european,
        "sep=;\n" + european,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("NA", "NA\0").replace("김민수", "\u200b김민수"),
        CLEAN.replace("wav/", ".\\wav\\"),
        CLEAN.replace("1.25", "0:00:01.25"),
        unicodedata.normalize("NFD", CLEAN),
        "id,path,speaker,onset,offset,gender\n" + body,
        "ID,File Path,Speaker ID,Start (s),End (s), GENDER\n" + body,
        f'"Speakers, May",,\n\n{header}\n,,,,,\n{body}\n\n',
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN + "\ufeff" + CLEAN,
    ]
    path = saved(folder / "list.csv", CLEAN)
    clean = segments(path)
    for text in variants:
        path.write_bytes(text.encode())
        assert segments(path) == clean, text
    for encoding in ("cp949", "utf-16"):
        path.write_bytes(CLEAN.encode(encoding))
        assert "not UTF-8 text" in refusal(store, path)
        assert segments(path, encoding=encoding) == clean


@pytest.mark.parametrize(
    ("cells", "delimiter", "value"),
    [
        (["1,234"], ";", 1.234),
        (["1.234"], ",", 1.234),
        (["1,234", "0,5"], "\t", 1.234),
        (["1.234,5"], ";", 1234.5),
        (["1,234.5"], ",", 1234.5),
        (["1,234,567"], ",", 1234567),
        (["1\xa0234,5"], ";", 1234.5),
        (["０．５"], ",", 0.5),
        (["1,234"], ",", None),
        (["1.234", "0,5"], ";", None),
        (["1.2.3"], ",", None),
    ],
)
def test_decimal_marks_are_read_or_refused_never_guessed(cells, delimiter, value):
    numbers = Numbers(cells, delimiter)
    if value is None:
        with pytest.raises(RowError):
            numbers.number(cells[0], "start")
    else:
        assert numbers.number(cells[0], "start") == value


@pytest.mark.parametrize("last", ["\tde", ""], ids=["even", "ragged"])
def test_common_voice_quotes_swallow_no_row(tmp_path, last):
    clips(tmp_path / "de/clips", "1.mp3", "2.mp3", "3.mp3")
    lines = ['a\t1.mp3\t"Komm\tde', f"b\t2.mp3\tja{last}", 'c\t3.mp3\ther"\tde']
    path = saved(tmp_path / "de/validated.tsv", "client_id\tpath\tsentence\tlocale", *lines)
    found = [(s.speaker, s.language, dict(s.attributes)["sentence"]) for s in segments(path)]
    assert found == [("a", "de", '"Komm'), ("b", last[1:] or None, "ja"), ("c", "de", 'her"')]


@pytest.mark.parametrize("mark", "\t,")
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_a_quoted_cell_may_hold_lines_and_the_delimiter(folder, mark, order):
    for note in ("one\n\ntwo", f"one{mark}two"):
        table = [
            ("note", "path", "speaker"),
            (f'"{note}"', "wav/a.wav", "x"),
            ("n", ROWS[2][1], "y"),
        ]
        path = saved(folder / "m.txt", *(mark.join(row[i] for i in order) for row in table))
        assert [s.attributes for s in segments(path)] == [(("note", note),), (("note", "n"),)]


def test_rows_that_were_sorted_above_the_header_are_not_taken_for_titles(folder):
    lines = sorted(CLEAN.splitlines(), key=lambda line: line.replace("1e5", "z"))
    found = causes(saved(folder / "list.csv", "Corpus,May 2024", *lines))
    assert found == [(2, "stands above the header"), (3, "stands above the header")]


@pytest.mark.parametrize(
    ("record", "outcome"),
    [
        ({"audio_filename": "wav/a.wav", "offset": 0.5, "duration": 0}, (0.5, 2)),
        ({"audio_filepath": "wav/a.wav", "offset": 0, "duration": None}, (0, 2)),
        ({"audio_filepath": "wav/a.wav", "duration": 1.5}, (0, 1.5)),
        ({"wav": {"file": "wav/a.wav", "start": 4000}, "duration": 1}, (0.5, 2)),
        ({"wav": {"file": "wav/a.wav", "stop": 4000}}, (0, 0.5)),
        ({"wav": {"file": "$data.root/wav/a.wav", "start": 8000, "stop": 8000}}, (1, 2)),
        ({"path": "wav/a.wav", "start_sample": 4000, "duration_samples": 8000}, (0.5, 1.5)),
        ({"path": "wav/a.wav", "start (msec)": 500, "length": 1}, (0.5, 1.5)),
        ({"path": "wav/a.wav", "start_sample": 80, "end_sample": 80}, "no stretch"),
        ({"path": "wav/a.wav", "start": 1, "end_sample": 12000}, "end is in samples"),
        ({"path": "wav/a.wav", "start_sample": 1, "duration": 1}, "start is in samples"),
        ({"path": "wav/a.wav", "session": "#N/A"}, "its session is #N/A"),
        ({"path": "sox wav/a.wav -r 16k -t wav - |"}, (0, 2)),
        ({"path": "sox wav/a.wav -r 4k -t wav - |"}, "down to 4000 Hz"),
        ({"path": "cat wav/a.wav | sox - -t wav - rate -v 4000 |"}, "down to 4000 Hz"),
        ({"path": "ffmpeg -i wav/a.wav -ar 6000 -f wav - |"}, "down to 6000 Hz"),
    ],
)
def test_a_row_means_what_its_toolkit_would_load(folder, record, outcome):
    path = json_lines(folder / "m.jsonl", [record | {"speaker": "x"}])
    if isinstance(outcome, str):
        [(_, cause)] = causes(path)
        assert outcome in cause
    else:
        assert [(s.start_s, s.end_s) for s in segments(path)] == [outcome]


def test_a_lhotse_recording_that_is_resampled_down_is_refused(folder):
    rates = {"source_sampling_rate": 8000, "target_sampling_rate": 4000}
    narrow = recording("wav/a.wav") | {"transforms": [{"name": "Resample", "kwargs": rates}]}
    json_lines(folder / "recordings.jsonl", [narrow])
    [(_, cause)] = causes(json_lines(folder / "supervisions.jsonl", supervisions()[:1]))
    assert "down to 4000 Hz" in cause


def test_two_moved_paths_never_become_one_file(folder):
    lines = ("path,speaker", "/old/dev/wav/a.wav,x", "/old/test/wav/a.wav,x")
    [(line, cause)] = causes(saved(folder / "m.csv", *lines), audio_root=folder)
    assert (line, "would both be" in cause) == (3, True)


def test_a_formula_with_no_result_is_not_an_empty_cell(store, folder):
    book = openpyxl.load_workbook(xlsx(folder))
    book["clips"]["E4"] = "=D4+0.5"
    book.save(folder / "list.xlsx")
    assert "formula in E4 was never calculated" in refusal(store, folder / "list.xlsx")


def test_a_speaker_tables_key_and_bad_rows(folder):
    manifest = saved(folder / "m.csv", "path,speaker", "wav/a.wav,1", f"{ROWS[2][1]},2")
    meta = saved(
        folder / "meta.txt", "; notes", ";No |ID |SEX", "1 | 2 | F", "2 | 1 | M", "3|9|M|x"
    )
    found = checked(manifest, speakers=meta)
    assert [(s.speaker, dict(s.attributes)["sex"]) for s in sorted(found.segments)] == [
        ("1", "M"),
        ("2", "F"),
    ]
    assert [str(row.place) for row in found.bad] == [f"{meta}, line 5"]


def test_columns_a_root_and_a_speaker_table(store, folder, cli):
    manifest = saved(
        folder / "lists/calls.csv",
        "Sound,Who,start_ms,channel",
        "C:\\Users\\kim\\wav\\a.wav,id1,500,phone",
        "/home/kim/wav/목소리.wav,id2,,web",
    )
    meta = saved(
        folder / "meta.csv", "Name\tVox ID\tGender\tLang", "A\tid1\tf\tko", "B\tid9\tm\ten"
    )
    words = ["--column", "path=sound", "--column", "speaker=Who", "--speakers", meta]
    assert "--audio-root" in cli("ingest", manifest, *words, ok=False).stderr
    assert (
        "no row for 1 speaker"
        in cli("ingest", manifest, *words, "--audio-root", folder / "wav").stderr
    )
    assert rows(store, "speaker, start_s, language, attributes") == [
        ("id1", 0.5, "ko", [("channel", "phone"), ("gender", "f"), ("name", "A")]),
        ("id2", 0, None, [("channel", "web")]),
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["speaker,age", "7,30"], "leading zeros"),
        (["speaker,age", "007,30", "007,31"], "line 3: the speaker 007 has other values"),
        (["007,30", "NA,31"], "has no header"),
        (["old,new,age", "007,NA,30", "NA,007,31"], "old and new of"),
    ],
)
def test_a_bad_speaker_table_is_refused(store, folder, lines, cause):
    assert cause in refusal(store, kaldi(folder), speakers=saved(folder / "meta.csv", *lines))


def test_the_two_sides_of_a_call_are_two_speakers(store, tmp_path):
    clips(tmp_path, "call.sph.wav", channels=2)
    saved(tmp_path / "wav.scp", *(f"u{c} sph2pipe -f wav -p -c {c} call.sph.wav |" for c in (1, 2)))
    saved(tmp_path / "utt2spk", "u1 caller", "u2 agent")
    assert [(s.speaker, s.channel) for s in segments(tmp_path)] == [("caller", 0), ("agent", 1)]
    for side in ("1", "B", "right"):
        [one] = segments(
            saved(tmp_path / "m.csv", "path,speaker,channel", f"call.sph.wav,a,{side}")
        )
        assert one.channel == 1
    typo = saved(tmp_path / "m.csv", "path,speaker,channel", "call.sph.wav,a,0", "call.sph.wav,a,i")
    assert causes(typo) == [(3, "the channel 'i' is not a number")]
    mixed = saved(tmp_path / "m.csv", "path,speaker,channel", "call.sph.wav,a,0", "call.sph.wav,b,")
    assert "also speaker" in refusal(store, mixed)
    json_lines(tmp_path / "recordings.jsonl", [recording("call.sph.wav", (4, 5))])
    side = supervisions()[0] | {"recording_id": "call.sph.wav", "channel": 5}
    [entry] = read_source(json_lines(tmp_path / "supervisions.jsonl", [side]), Options()).entries
    assert entry.channel == 1
    cut = {"id": "c", "start": 0, "duration": 1, "channel": 1, "supervisions": supervisions()[:1]}
    cut["recording"] = recording("call.sph.wav", (0, 1))
    assert [s.channel for s in segments(json_lines(tmp_path / "cuts.jsonl", [cut]))] == [1]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("flac -c -d -s a.flac", ("a.flac", None)),
        ("/usr/bin/flac -cds 'my file.flac'", ("my file.flac", None)),
        ("sox a.wav -r 16000 -b 16 -t wav - remix 2", ("a.wav", 1)),
        ("sox -t flac a.flac -t wav -", ("a.flac", None)),
        ("tools/sph2pipe -f wav -p -c 1 a.sph", ("a.sph", 0)),
        ("ffmpeg -v 8 -i a.m4a -f wav -acodec pcm_s16le -", ("a.m4a", None)),
        ("ffmpeg -i a.mp3 -map_channel 0.0.1 -f wav pipe:1 2>/dev/null", ("a.mp3", 1)),
        ("sph2pipe -f wav -p -c 2 a.sph|sox -t wav - -b 16 -t wav - rate 16k", ("a.sph", 1)),
        ("sph2pipe a.sph -f wav -c 1 -p | ffmpeg -i pipe:0 -ar 16000 -f wav pipe:1", ("a.sph", 0)),
        ("ffmpeg -i a.mp3 -af 'pan=mono|c0=c0' -f wav -", ("a.mp3", 0)),
        ("sox a.wav -t gsm - | sox -t gsm - -t wav -", None),
        ("sox a.wav -e a-law -t wav -", None),
        ("ffmpeg -i a.wav -acodec pcm_mulaw -f wav -", None),
        ("cat a.wav | cat b.wav", None),
        ("cat -", None),
        ("", None),
        ("sox a.wav -t wav - speed 1.1", None),
        ("sox -r 8000 a.wav -t wav -", None),
        ("sox a.wav b.wav -t wav -", None),
        ("sph2pipe -t 1:2 a.sph", None),
        ("flac -cd --skip=100 a.flac", None),
        ("ffmpeg -ss 3 -i a.m4a -f wav -", None),
        ("flac -cd a.flac | wav-reverberate - -", None),
        ("flac -cd 'a.flac", None),
    ],
)
def test_only_plain_decodes_are_read(command, expected):
    if expected:
        assert audio_source(f"{command} |")[:2] == expected
    else:
        with pytest.raises(RowError, match="no plain decode"):
            audio_source(f"{command} |")


def test_kaldi_faults_are_placed_and_no_command_runs(store, folder):
    data = kaldi(folder)
    assert [segment.language for segment in segments(data)] == ["ko", None, None]
    saved(data / "wav.scp", "a.wav wav/a.wav", f"목소리.wav touch {folder}/ran |")
    saved(data / "utt2spk", "007 x", "100000 y", "extra z")
    message = refusal(store, data)
    assert "wav.scp, line 2: the command `touch" in message
    assert "segments, line 2: the utterance 1e5 has no speaker" in message
    assert "utt2spk, line 3: the utterance extra is not in segments" in message
    assert not (folder / "ran").exists()


def test_a_broken_json_line_is_one_bad_row(store, folder):
    path = wespeaker(folder)
    path.write_text(path.read_text()[:-20])
    assert "line 3: is not valid JSON" in refusal(store, path)
    assert len(checked(path).segments) == 2


def test_several_fitting_sheets_need_a_choice(store, folder):
    book = openpyxl.load_workbook(xlsx(folder))
    book.copy_worksheet(book["clips"]).delete_rows(4)
    book.save(folder / "list.xlsx")
    assert "clips, clips Copy. Name one with --sheet" in refusal(store, folder / "list.xlsx")
    for sheet in book.sheetnames[1:]:
        store.ingest(folder / "list.xlsx", sheet=sheet)
    assert rows(store, "corpus, count(*)", "segments group by all") == [
        ("list-clips", 3),
        ("list-clips Copy", 2),
    ]


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("kaldi-an4/data/train", 4),
        ("kaldi-an4/data/valid", 1),
        ("kaldi-an4/data/test", 2),
        ("derived/kaldi", 57),
        ("derived/wespeaker_raw.list", 20),
        ("derived/speechbrain_voxceleb_style.csv", 36),
        ("kaldi-mini-librispeech", "synth 174160s sine 300-3300` is no plain decode"),
        ("kaldi-speechocean762-test", "000030012.WAV is missing"),
        ("nemo/an4_speaker_test.json", "cen4-mjwl-b.wav is missing"),
        ("nemo/an4_speaker_dev.json", "an331-msrb-b.wav is missing"),
        ("nemo/an4_asr_test.json", "has no speaker column"),
        ("lhotse/libri/cuts.json", "0000.wav is missing"),
        ("lhotse/ami/cuts.json", "46s.wav is missing"),
        ("lhotse/ami/ES2011a_sups.jsonl.gz", "name no audio"),
        ("lhotse/lsmix/cuts.000000.jsonl.gz", "no recording, so no audio"),
        ("lhotse/mini_librispeech/supervisions.jsonl.gz", "is no plain decode"),
        ("lhotse/mini_librispeech/recordings.jsonl.gz", "is no plain decode"),
        ("speechbrain/ASR_train.csv", "spk1_snt1.wav is missing"),
        ("speechbrain/ASR_train_plda.csv", "spk1_snt1.wav is missing"),
        ("speechbrain/AudioMNIST_train.json", "spk1_snt1.wav is missing"),
        ("speechbrain/dev-clean.csv", "0010.flac is missing"),
        ("speechbrain/ASR_test_librispeech_clean.csv", "0013.flac is missing"),
    ],
)
def test_real_manifests_ingest_or_say_why_not(store, shared_data, path, outcome):
    if isinstance(outcome, int):
        assert len(segments(shared_data / "manifests" / path)) == outcome
    else:
        with pytest.raises(EvalstoreError, match=outcome):
            store.ingest(shared_data / "manifests" / path)
