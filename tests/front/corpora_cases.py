"""Corpora in shards, and lists with no header."""

from pathlib import Path

from command_cases import SMALL, Case, rows
from shard_support import parquet, tar


def _clips():
    return {path.as_posix(): path for path in sorted(Path("small").rglob("*.wav"))}


def shards(request):
    clips = _clips()
    audio = [{"bytes": path.read_bytes(), "path": name} for name, path in clips.items()]
    speakers = [path.parts[1] for path in clips.values()]
    parquet(Path("shards/rows.parquet"), {"audio": audio[:3], "speaker": speakers[:3]})
    members = {f"{n}.wav": audio[n]["bytes"] for n in range(3, 6)}
    tar(Path("shards/files.tar"), members | {f"{n}.speaker": speakers[n] for n in range(3, 6)})


def bare_list(request):
    lines = (f"{name} voice-{path.parts[1]}\n" for name, path in _clips().items())
    Path("bare.txt").write_text("".join(lines))


CASES = [
    Case("ingest bare.txt --column speaker=2", SMALL, make=bare_list),
    Case(
        "embed mfcc --corpus shards --seconds 1 --ray --db out.duckdb",
        rows("2"),
        "sql --db out.duckdb --format csv \"select count(distinct path like '%.tar/%') "
        'from windows join embeddings using (window_id)"',
        "ingest shards --db out.duckdb",
        make=shards,
        toolkit=True,
    ),
]
