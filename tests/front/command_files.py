"""The files that the cases in command_cases.py name, and the commands that fill their store."""

import json
import shutil
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from string import Template
from urllib.request import ProxyHandler, build_opener

import checkpoints
import duckdb
import numpy as np
import pandas
import soundfile
from conversations import converse, librispeech_clips

from evalstore.etl.voices import RATE, write_corpus

STORE = "store.duckdb"
FILLING = """
ingest calls.csv
ingest others.csv
embed mfcc ltas --seconds 2,4,whole --costs never
embed mfcc ltas --corpus calls --seconds 2 --condition telephone --costs never
evaluate open-set --corpus calls --far 20%
ingest pairs.txt --as trials --utt2spk utt2spk --speakers people.csv
ingest theirs.txt --as scores
evaluate verification --name checked --resamples 100
enroll alice alice.wav --model mfcc --seconds 2
enroll bob bob.wav
ingest truth.rttm --as rttm
ingest late.rttm --as rttm
ingest start.uem --as uem
"""

# Speaker a has clips 1 and 2, and so on. Each clip lasts 2 s.
CLIPS = [(who, f"{who}{number}") for who in "abc" for number in (1, 2)]
PLUGIN = """
import numpy as np
from evalstore.embed import Plugin

model = Plugin(embed=lambda windows: np.abs(windows[:, :5]) + 1, version="1")
"""


def save(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def voice(number, seconds=2):
    return soundfile.read(f"voices/synthetic-{number:02}/day2/speech.flac", seconds * RATE)[0]


def write_all():
    """Into the working folder."""
    write_corpus(Path("voices"), speakers=22)
    _corpora()
    _small_corpus()
    _trials()
    _meetings()
    Path("sounds").mkdir()
    for number in (21, 22):
        soundfile.write(f"sounds/{number}.wav", voice(number, 4), RATE)
    for name, number in {"alice": 1, "bob": 2, "carol": 3}.items():
        soundfile.write(f"{name}.wav", voice(number), RATE)
    save("plugin.py", [PLUGIN])
    save("own.toml", ['extends = "holdout"', "splits = 3"])
    save("own.j2", ["{{ runs[0] }} in {{ language }}"])
    checkpoints.small_onnx(".")


def _corpora():
    """calls has speakers 1 to 12 and others 13 to 20, each with 14 segments of 4 s."""
    header = "id,path,speaker,session,language,accent,start,end"
    rows = [
        f"s{n}_{day}_{at},voices/synthetic-{n:02}/day{day}/speech.flac,s{n},day{day},"
        f"{'en' if n <= 8 else 'ko'},{'north' if n % 2 else 'south'},{at},{at + 4}"
        for n in range(1, 21)
        for day, seconds in ((1, 16), (2, 40))
        for at in range(0, seconds, 4)
    ]
    save("calls.csv", [header, *rows[: 12 * 14]])
    save("others.csv", [header, *rows[12 * 14 :]])


def _small_corpus():
    """The six CLIPS, as a folder and as every kind of manifest."""
    for number, (who, clip) in enumerate(CLIPS, 4):
        Path("small", who).mkdir(parents=True, exist_ok=True)
        soundfile.write(f"small/{who}/{clip}.wav", voice(number), RATE)
    rows = [(clip, f"small/{who}/{clip}.wav", who) for who, clip in CLIPS]
    shutil.copytree("small", "moved")
    shutil.copytree("small", "commonvoice/clips")

    def lines(form):
        return [Template(form).substitute(id=clip, path=path, who=who) for clip, path, who in rows]

    def records(form):
        return lines(json.dumps(form))

    table = pandas.DataFrame(rows, columns=["id", "path", "speaker"])
    table.to_csv("list.csv", index=False)
    table.to_csv("list.tsv", index=False, sep="\t")
    table.to_parquet("list.parquet")
    table.assign(speaker="é" + table.speaker).to_csv("latin.csv", index=False, encoding="latin-1")
    with pandas.ExcelWriter("list.xlsx") as book:
        table.to_excel(book, sheet_name="all", index=False)
        table[:2].to_excel(book, sheet_name="few", index=False)
    save("rooted.csv", ["path,speaker", *lines("$who/$id.wav,$who")])
    save("bad.csv", ["path,speaker", *lines("$path,$who"), "gone.wav,d"])
    save("odd.csv", ["c1,c2,c3,c4,c5,c6,c7,c8,c9,c10", "stereo.wav,x,u,mon,de,f,0.5,1.5,0.25,1"])
    soundfile.write("stereo.wav", np.stack([voice(1), voice(2)], axis=1), RATE)
    save("genders.csv", ["speaker,gender", "a,f", "b,m", "c,f"])
    save("kaldi/wav.scp", lines("$id $path"))
    save("kaldi/utt2spk", lines("$id $who"))
    save("nemo.json", records({"audio_filepath": "$path", "label": "$who", "duration": 2}))
    save("wespeaker/raw.list", records({"key": "$id", "wav": "$path", "spk": "$who"}))
    speechbrain = lines("$id,2,{data_root}/$path,0,32000,$who")
    save("speechbrain.csv", ["ID,duration,wav,start,stop,spk_id", *speechbrain])
    save("commonvoice/validated.tsv", ["client_id\tpath", *lines("$who\t$who/$id.wav")])
    audio = {"sampling_rate": RATE, "num_samples": 2 * RATE, "duration": 2}
    sources = [{"type": "file", "channels": [0], "source": "$path"}]
    save("lhotse/recordings.jsonl", records({"id": "$id", "sources": sources} | audio))
    said = {"id": "$id", "recording_id": "$id", "start": 0, "duration": 2, "speaker": "$who"}
    save("lhotse/supervisions.jsonl", records(said))

    matrix = np.arange(1.0, 19).reshape(6, 3)
    np.save("matrix.npy", matrix)
    save("ids.txt", lines("$id"))
    pandas.DataFrame({"id": table.id, "x": list(matrix), "y": list(-matrix)}).to_parquet(
        "two.parquet"
    )


def _trials():
    """pairs has 48 targets and 132 non-targets of calls. theirs scores them without an error."""
    people = range(1, 13)
    pairs = [(a, b, 0) for a in people for b in people if a != b]
    pairs += [(a, a, at) for a in people for at in (0, 4, 8, 12)]
    ids = [(f"s{a}_1_0 s{b}_2_{at}", a == b) for a, b, at in pairs]
    save("pairs.txt", [f"{pair} {'target' if same else 'nontarget'}" for pair, same in ids])
    save("theirs.txt", [f"{pair} {2.5 if same else -1.5}" for pair, same in ids])
    save("headed.csv", ["c1,c2,c3,c4", *(f"{p.replace(' ', ',')},{s:d},{s * 7}" for p, s in ids)])
    utterances = sorted({each for pair, _ in ids for each in pair.split()})
    save("utt2spk", [f"{each} {each.partition('_')[0]}" for each in utterances])
    save("people.csv", ["speaker,team", *(f"s{n},{'red' if n % 2 else 'blue'}" for n in people)])
    save("joint.txt", ["one s1_2_0 target", "one s2_2_0 nontarget"])
    save("spk2utt", ["one s1_1_0 s1_1_4"])


def _meetings():
    """alice and bob take turns of 6 s, for 24 s. late hears each change 1 s late."""
    turns = [np.tile(voice(number), 3) for number in (1, 2, 1, 2)]
    soundfile.write("talk.wav", np.concatenate(turns), RATE)
    for name, times in {
        "truth": [(0, 6), (6, 12), (12, 18), (18, 24)],
        "late": [(0, 7), (7, 13), (13, 19), (19, 24)],
        "overlapping": [(0, 7), (6, 13), (12, 19), (18, 24)],
    }.items():
        save(
            f"{name}.rttm",
            [
                f"SPEAKER talk 1 {start} {end - start} <NA> <NA> {who} <NA> <NA>"
                for who, (start, end) in zip(["alice", "bob"] * 2, times, strict=True)
            ],
        )
    save("start.uem", ["talk 1 0 12"])


def shadow_a_function(request):
    with duckdb.connect(STORE) as con:
        con.execute("create macro md5(x) as 'same'")


def shrink_the_demo(request):
    """test_docs.py runs it at its full size."""
    fewer = partial(write_corpus, speakers=6)
    request.getfixturevalue("monkeypatch").setattr("evalstore.etl.voices.write_corpus", fewer)


def visit_the_explorer(request):
    """In place of waiting for Ctrl-C, print its first page."""

    def visit(explorer):
        print(build_opener(ProxyHandler({})).open(explorer.url).read().decode())

    request.getfixturevalue("monkeypatch").setattr("evalstore.explorer.server.Explorer.wait", visit)


def real_speech(request):
    """real.wav, in which one person speaks twice with 3 s of silence between."""
    clips = librispeech_clips(request.getfixturevalue("shared_data") / "speech")
    converse(Path("real.wav"), dict([clips.popitem()]), seed=1, rounds=1)
    turn = soundfile.read("real.wav")[0]
    soundfile.write("real.wav", np.concatenate([turn, np.zeros(3 * RATE), turn]), RATE)


def pyannote_folder(request):
    real_speech(request)
    models = Path(find_spec("senko").origin).parent / "models"
    parts = {"segmentation": "segmentation.bin", "embedding": "wespeaker.onnx"}
    config = {
        "version": "3.1.0",
        "pipeline": {
            "name": "pyannote.audio.pipelines.SpeakerDiarization",
            "params": parts | {"clustering": "AgglomerativeClustering"},
        },
        "params": {
            "clustering": {"method": "centroid", "min_cluster_size": 2, "threshold": 0.7},
            "segmentation": {"min_duration_off": 0.5},
        },
    }
    save("pipeline/config.yaml", [json.dumps(config)])
    shutil.copy(models / "pyannote_segmentation_3.0/pytorch_model.bin", "pipeline/segmentation.bin")
    shutil.copy("small.onnx", "pipeline/wespeaker.onnx")
