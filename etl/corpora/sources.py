"""Telling what kind of corpus a path is, and handing it to its reader."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora import lhotse
from evalstore.etl.corpora.entries import Listing
from evalstore.etl.corpora.folders import is_sound, manifest_hint, note_passed_over, read_folder
from evalstore.etl.corpora.kaldi import read_kaldi
from evalstore.etl.corpora.lists import is_row, is_shard, read_list
from evalstore.etl.corpora.manifests import ManifestColumns, read_manifest
from evalstore.etl.corpora.shards import Shards, named_records
from evalstore.etl.corpora.speaker_table import join_speakers
from evalstore.etl.faults import BadRow, noting
from evalstore.etl.files import AUDIO_SUFFIXES, walk
from evalstore.etl.labels import sex_as_gender
from evalstore.etl.paths import Resolver
from evalstore.etl.tables.grids import Table
from evalstore.etl.tables.reading import PARQUET, from_records, read_table, reading_parquet
from evalstore.options import flag
from evalstore.progress import log

_MANIFESTS = ("manifest", "metadata")
_KALDI_FILES = ("wav.scp", "utt2spk", "spk2utt", "segments")
# Containers of audio that are not read, by their endings, and the way from each to what is.
_UNREAD = {
    (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"): (
        "a compressed tar, in which a clip cannot be read by itself. Unpack it, or make it a "
        "plain .tar as gunzip does"
    ),
    (".zip",): "a zip archive. Unpack it",
    (".arrow",): "an Arrow file, as in Hugging Face's cache. Write it out with Dataset.to_parquet",
}


@dataclass(frozen=True)
class Options:
    """How to read a source. Each is the ``ingest`` option of the same name."""

    layout: str | None = None
    audio_root: Path | None = None
    column: Mapping[str, str] | None = None
    speakers: Path | None = None
    encoding: str | None = None
    sheet: str | None = None


def locate(path: Path) -> Path:
    """The one spelling of a source, by which a later ingest knows it again."""
    if not path.exists():
        raise EvalstoreError(f"{path} does not exist. Name a folder of speakers, or a manifest.")
    if path.is_dir():
        return path.resolve()
    # A manifest that is a link keeps its own folder, where its relative paths start.
    folder = path.parent.resolve()
    is_kaldi = path.name in _KALDI_FILES and (folder / "wav.scp").is_file()
    return folder if is_kaldi else folder / path.name


def read_source(source: Path, options: Options) -> Listing:
    """Everything that a folder or manifest lists, with the speaker table joined on."""
    if options.audio_root and not options.audio_root.is_dir():
        raise EvalstoreError(f"--audio-root {options.audio_root} is not a folder. Check the path.")
    listing = _read(source, options)
    if "gender" not in map(str.lower, options.column or {}):
        sex_as_gender(entry.attributes for entry in listing.entries)
    if options.speakers and listing.entries:
        listing.bad += join_speakers(listing.entries, options.speakers, options.encoding)
    return listing


def _read(source: Path, options: Options) -> Listing:
    if source.is_dir():
        _refuse(source, "a folder", sheet=options.sheet)
    if (source / "wav.scp").is_file():
        _refuse(source, "a Kaldi directory", layout=options.layout, column=options.column)
        return read_kaldi(source, options.audio_root, options.encoding)
    if source.is_dir():
        return _read_folder(source, options)
    if is_sound(source.name):
        raise EvalstoreError(
            f"{source} is one audio file. Name a folder of speakers, or a manifest."
        )
    _refuse_unread([source])
    if is_shard(source.name):
        _refuse(source, "a shard", sheet=options.sheet)
        shards = Shards(options.column, options.audio_root, options.encoding)
        if not shards.add_all([source]):
            return shards.listing(source, options.layout)
        if source.suffix.lower() not in PARQUET:
            raise EvalstoreError(f"{source} holds no audio files. Name a shard that does.")
    return _read_table(source, options)


def _read_folder(root: Path, options: Options) -> Listing:
    """Its audio files or, where it has none, its shards."""
    bad: list[BadRow] = []
    files = ["/".join(parts) for parts in walk(root, bad)]
    if any(map(is_sound, files)):
        _refuse(root, "a folder", audio_root=options.audio_root, column=options.column)
        for unread in sorted(each for each in root.glob("*") if each.stem.lower() in _MANIFESTS):
            log.warning("Labels come from the folders. For those in %s, ingest that file.", unread)
        listing = read_folder(root, files, options.layout)
    else:
        shards = Shards(options.column, options.audio_root, options.encoding)
        found = [root / name for name in files if is_shard(name)]
        without = shards.add_all(found)
        if len(without) == len(found) and not bad:
            _refuse_unread([root / name for name in files])
            raise EvalstoreError(
                f"{root} holds no audio files ({' '.join(AUDIO_SUFFIXES)}) or shards. "
                f"Name a folder of speakers, or a manifest.{manifest_hint(root)}"
            )
        listing = shards.listing(root, options.layout)
        others = [*(name for name in files if not is_shard(name)), *map(str, without)]
        note_passed_over(others, "that are no shards with audio")
    listing.bad += bad
    return listing


def _read_table(source: Path, options: Options) -> Listing:
    columns = ManifestColumns(options.column)
    if source.suffix.lower() in PARQUET:
        with reading_parquet(source) as file:
            table = from_records(source, named_records(source, file), [])
    else:
        # A row's cells may equal the numbers that --column gives, which makes it no header.
        named = set(columns.chosen.values())
        table = read_table(
            source,
            lambda names: columns.is_header(names) and not is_row(list({*names} - named)),
            options.encoding,
            options.sheet,
            is_row,
        )
    if not table.columns and not table.bad:
        raise EvalstoreError(f"{source} is empty. List a path and a speaker for each segment.")
    if not table.columns:
        return Listing(bad=table.bad)
    if table.is_numbered and table.columns == ["1"] and is_shard(table.rows[0][1]["1"]):
        return _read_shard_list(table, options)
    if table.is_numbered:
        return read_list(table, columns.chosen, options.audio_root, options.layout)
    if lhotse.kind_of(table) and not columns.is_header(table.columns):
        _refuse(source, "a Lhotse manifest", column=options.column, layout=options.layout)
        return lhotse.read_lhotse(table, options.audio_root, options.encoding)
    return read_manifest(table, columns, options.audio_root, options.layout)


def _read_shard_list(table: Table, options: Options) -> Listing:
    """A shard on each line, as in WeSpeaker's shard.list."""
    shards = Shards(options.column, options.audio_root, options.encoding)
    resolver, places = Resolver(table.path.parent, options.audio_root), {}
    shards.bad += table.bad
    for place, row in table.rows:
        with noting(shards.bad, place):
            places[resolver.find(row["1"])] = place
    for shard in shards.add_all(list(places)):
        shards.bad.append(BadRow(places[shard], f"{shard} holds no audio", "Remove the line."))
    return shards.listing(table.path, options.layout)


def _refuse_unread(files: list[Path]) -> None:
    for file in files:
        for endings, what in _UNREAD.items():
            if file.name.lower().endswith(endings):
                raise EvalstoreError(f"{file} is {what}, and ingest that.")


def _refuse(source: Path, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise EvalstoreError(
                f"{flag(name)} does not apply to {source}, which is {kind}. Leave it out."
            )
