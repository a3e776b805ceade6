"""What is asked of a format 1 store. Release 0.1.0 ran this same code to give the answers."""

import json
import lzma
import re
import tarfile
import wave
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from evalstore import Store

FROZEN = Path(__file__).parents[1] / "stores" / "0.1.0"
PLAN = {"enroll": 4, "probes": 4, "costs": "never"}
SPEAKERS = {"voices": range(1, 25), "background": range(41, 53), "few": range(61, 73)}
FORMATS = ("text", "markdown", "csv", "latex", "html")
TEMPLATE = """{% for row in query("select model, dir from open_set_summary
    where run = $run and rule = 'strict' and n_enroll = 4 and seconds = 2 order by model") %}
- {{ row.model }} names {{ say("{dir:pct}", row) }} of known probes.
{% endfor %}{{ query("select count(*) as n from probe_scores join run_models using (run)")[0].n }}
{{ query("select n from busy")[0].n }} {{ runs | tojson }} {{ tables[0].header | tojson }}
"""

_VOICES = {"corpus": "voices", "far": 0.1, "splits": 2}
_HOLDOUT = _VOICES | {"protocol": "holdout"}
_ONE_CELL = {"seconds": 2, "enroll": 4, "splits": 1}
_PEOPLE = _VOICES | _ONE_CELL | {"known": 8, "unknown": 4, "probes": 4}
_BACK_ENDS = {"backends": ["cosine", "plda", "as-norm"], "train": "background", "top_n": 5}
_PAIRS = {"trials": "pairs", "resamples": 100}
# The current runs of the store named study, each with the method and the options that made it.
RUNS = {
    "holdout": ("evaluate_open_set", _HOLDOUT | {"enroll": [1, 4]}),
    "phone": ("evaluate_open_set", _HOLDOUT | _ONE_CELL | {"where": "gender = 'f'"}),
    "normed": ("evaluate_open_set", _HOLDOUT | _ONE_CELL | {"backend": "as-norm", "top_n": 5}),
    "fitted": (
        "evaluate_open_set",
        _HOLDOUT | _ONE_CELL | {"backend": "plda", "train": "background", "lda": 6},
    ),
    "study": ("evaluate_open_set", _PEOPLE | {"protocol": "study"}),
    "clean": ("evaluate_open_set", _PEOPLE | {"protocol": "clean"}),
    "large-gallery": ("evaluate_open_set", _PEOPLE | {"protocol": "large-gallery"}),
    "pilot": (
        "evaluate_open_set",
        {"protocol": "pilot", "corpus": "voices", "enroll": 2, "probes": 2},
    ),
    "back-ends": ("evaluate_verification", _PAIRS | _BACK_ENDS | {"system": "mfcc", "lda": 6}),
    "pairs": ("evaluate_verification", _PAIRS | {"calibrate": True, "fuse": True}),
    "diarization": (
        "evaluate_diarization",
        {"reference": "truth", "system": ["found", "two"], "uem": "scored"},
    ),
    "audit": ("audit", {}),
}
HEADLINES = ("holdout", "pairs", "diarization", "audit")


def write_audio(folder, corpus, seed=0):
    """Two sessions a speaker, of filtered noise whose bytes are the same on every machine."""
    lines = ["path,speaker,session,language,gender"]
    for number in SPEAKERS[corpus]:
        random, speaker = np.random.RandomState([seed, number]), f"synthetic-{number:02}"
        voice = random.uniform(-0.3, 0.3, 3)
        for session in ("day1", "day2"):
            parts = [
                lfilter([1], [1, *(voice + random.normal(0, 0.04, 3))], random.rand(16000) - 0.5)
                for _ in range(16)
            ]
            samples = np.concatenate(parts) * np.tile(np.bartlett(4000), 64) * 8000
            write_wav(folder / corpus / speaker / session / "speech.wav", samples)
            labels = f"{speaker},{session},{'ab'[number % 4 < 2]},{'fm'[number % 2]}"
            lines.append(f"{speaker}/{session}/speech.wav,{labels}")
    (folder / corpus / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / corpus / "manifest.csv"


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def thaw(name, folder):
    """The store, with whatever lay beside it."""
    with tarfile.open(FROZEN / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Store(folder / f"{name}.duckdb")


def given_answers():
    return json.loads(lzma.decompress((FROZEN / "answers.json.xz").read_bytes()))


def plain(answer, *folders):
    """As JSON gives it back, less the folders that differ between machines."""
    text = json.dumps(answer, default=lambda x: x.to_pylist() if hasattr(x, "schema") else str(x))
    for folder in folders:
        text = text.replace(json.dumps(str(folder))[1:-1], "FOLDER")
    return json.loads(text)


def rows(store, sql):
    return plain(store.sql(f"from ({sql}) order by all"))


def contents(con, name, only=None):
    """A relation's columns and types, a hash of its exact values, and sums of its real ones.

    Each real value is weighted by a hash of its row, so one that moves to another row shows.
    """
    relation = con.sql(f"from {name}")
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    exact, sums = ["0"], []
    for column in only or types:
        if re.match("FLOAT|DOUBLE", types[column]):
            value = f'list_sum("{column}")' if types[column].endswith("]") else f'"{column}"'
            exact.append(f"if(isfinite({value}), '', {value}::varchar)")
            sums.append(f"sum({value} * (1 + row_hash % 97)) filter (isfinite({value}))")
        else:
            exact.append(f'"{column}"')
    hashed = f"select *, md5_number_lower(row({', '.join(exact)})::varchar) as row_hash from {name}"
    figures = ", ".join(["count(*)", "sum(row_hash)::varchar", *sums])
    [values] = con.sql(f"select {figures} from ({hashed})").fetchall()
    return {"columns": [list(pair) for pair in types.items()], "values": list(values)}


def report(store, *runs, **options):
    """Less the charts, whose drawing changes with Matplotlib."""
    return re.sub(r"(?s)<svg.*?</svg>", "", store.report(*runs, **options))


def json_report(store, *runs):
    return json.loads(store.report(*runs, format="json"))


def written(write, path):
    write(path)
    return path.read_text()


def own_template(store, audio, out):
    (out / "summary.md.j2").write_text(TEMPLATE)
    return store.report("holdout", template=out / "summary.md.j2")


def embeddings(store, audio, out):
    store.write_embeddings("ltas", out / "x.ark", seconds=4, utt2spk=out / "utt2spk")
    return [(out / "x.ark").read_bytes().hex(), (out / "utt2spk").read_text()]


def clips(audio):
    return [audio / "voices" / f"synthetic-{number:02}" / "day2" for number in (1, 2, 9)]


# Each takes the store, the folder of the audio, and an empty folder.
READING = {
    "info": lambda s, audio, out: s.info(),
    "power": lambda s, audio, out: s.power("holdout", far=0.05),
    "table": lambda s, audio, out: s.report("holdout", table="slices", format="csv"),
    "korean": lambda s, audio, out: s.report("phone", language="ko", output=out / "ko.txt"),
    "template": own_template,
    "identify": lambda s, audio, out: s.identify(*clips(audio), run="holdout"),
    "identify grid": lambda s, audio, out: s.identify(*clips(audio), run="holdout", rule="grid"),
    "verify": lambda s, audio, out: s.verify("synthetic-01", *clips(audio), run="holdout"),
    "rule": lambda s, audio, out: s.rule("holdout", model="ltas", seconds=4),
    "rule for a gallery": lambda s, audio, out: s.rule("holdout", gallery="default"),
    "write trials": lambda s, audio, out: written(
        lambda path: s.write_trials("pairs", path, format="voxceleb"), out / "trials.txt"
    ),
    "write scores": lambda s, audio, out: written(
        lambda path: s.write_scores("mfcc+as-norm", path, format="voxsrc"), out / "scores.txt"
    ),
    "write embeddings": embeddings,
}

FIGURES = (
    "select run, model, seconds, n_enroll, rule, dir, far, threshold from open_set_summary",
    "select run, system, eer, min_dcf from verification_results",
    "select model, seconds, count(*) as n from embeddings join windows using (window_id) "
    "group by all",
    "select corpus, count(*) as n from segments group by all",
    "select run from runs",
)


def figures(store):
    return [rows(store, sql) for sql in FIGURES]


def relocate_and_embed(store, audio, other):
    found = store.relocate(audio)
    store.embed("mfcc", seconds=1, **PLAN)
    return found


def merge_twice(store, audio, other):
    store.merge(other.path)
    store.merge(other.path)


# Each takes the store named small, the folder of the audio, and the store named theirs.
WRITING = {
    "drop model": lambda s, audio, other: s.drop("model", "mfcc", with_runs=True),
    "drop speaker": lambda s, audio, other: s.drop("speaker", "synthetic-61", with_runs=True),
    "drop trials": lambda s, audio, other: s.drop("trials", "pairs", with_runs=True),
    "ingest": lambda s, audio, other: bool(
        s.ingest(audio / "background" / "manifest.csv", name="background")
    ),
    "relocate and embed": relocate_and_embed,
    "merge": merge_twice,
}
