"""The rows of shards that hold their audio: Hugging Face Parquet and WebDataset tars."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow.parquet as pq

from evalstore.errors import EvalstoreError
from evalstore.etl import containers
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.corpora.folders import is_sound, note_passed_over
from evalstore.etl.corpora.manifests import ManifestColumns, read_manifest
from evalstore.etl.decoders import COPY_AGAIN
from evalstore.etl.faults import BadRow, Place, RowError, noting, printable
from evalstore.etl.paths import Resolver, tidy
from evalstore.etl.tables.columns import column_name
from evalstore.etl.tables.reading import (
    SAMPLES,
    binary_columns,
    cells_of,
    column_batches,
    from_cells,
    parquet_records,
)
from evalstore.etl.tables.records import DECODER, Record
from evalstore.etl.text import not_text
from evalstore.progress import bar, log
from evalstore.schema import sources

# A shard's clips are already cut. Columns such as begin_time tell where they once were.
_ONLY_IF_CHOSEN = dict.fromkeys(("start", "end", "duration", "channel"), "")
_LABEL_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class _Clip:
    path: Path
    listed: str
    cells: dict[str, str]
    key: str | None = None


class Shards:
    """The clips of all shards that have been added, as one corpus."""

    def __init__(
        self, chosen: Mapping[str, str] | None, audio_root: Path | None, encoding: str | None
    ) -> None:
        self._columns = ManifestColumns(chosen)
        self._root, self._encoding = audio_root, encoding
        self._clips: dict[Place, _Clip] = {}
        self._unused: list[str] = []
        self.bad: list[BadRow] = []

    def add_all(self, shards: list[Path]) -> list[Path]:
        """Returns those that hold no audio. One that cannot be read is a bad row."""
        without = []
        with bar(len(shards), "Listing shards", "shard") as progress:
            for shard in shards:
                sources.note(shard)
                before = len(self._clips), len(self.bad)
                add = self._add_tar if containers.is_tar(shard) else self._add_parquet
                try:
                    add(shard)
                except OSError as error:
                    self.bad.append(BadRow(Place(shard), error.strerror or str(error), COPY_AGAIN))
                if before == (len(self._clips), len(self.bad)):
                    without.append(shard)
                progress.update()
        return without

    def listing(self, source: Path, layout: str | None) -> Listing:
        if not self._clips:
            return Listing(bad=self.bad)
        table = from_cells(source, [(at, clip.cells) for at, clip in self._clips.items()], self.bad)
        columns = ManifestColumns(_ONLY_IF_CHOSEN | self._columns.chosen | {"path": ""})
        audio = {place: (clip.path, clip.listed) for place, clip in self._clips.items()}
        # Only a tar has keys. With no labels it is a packed folder.
        packed = not table.columns and all(clip.key for clip in self._clips.values())
        listing = read_manifest(table, columns, None, layout, audio=audio, by_paths=packed)
        self._name(listing.entries)
        note_passed_over(self._unused, "in the shards that are no audio and no clip's text")
        return listing

    def _name(self, entries: list[Entry]) -> None:
        """Names may start again in every shard. Those that do get their shard's name before."""
        keys = Counter(clip.key for clip in self._clips.values())
        listed = Counter(entry.listed_path for entry in entries)
        for entry in entries:
            key = self._clips[entry.place].key
            entry.name = entry.name or (key if keys[key] == 1 else None)
            file, member = containers.address(entry.path)
            if member and listed[entry.listed_path] > 1:
                entry.listed_path = f"{Path(file).name}/{member}"

    def _add_tar(self, shard: Path) -> None:
        """A clip's labels are in the files that share its name, up to some dot."""
        members = {
            name: span
            for name, span in containers.tar_members(shard).items()
            if not any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))
        }
        sounds = list(filter(is_sound, members))
        stems = {stem for name in sounds for stem in _stems(name)}
        beside = defaultdict(list)
        for name, span in members.items():
            own = [stem for stem in _stems(name) if stem in stems]
            if is_sound(name) or not sounds:
                continue
            if own and (isinstance(span, str) or len(span) <= _LABEL_FILE_BYTES):
                beside[own[-1]].append((name, span))
            else:
                self._unused.append(name)
        with shard.open("rb") as file:
            for name in sounds:
                place = Place(shard / name)
                cells: dict[str, str] = {}
                with noting(self.bad, place):
                    for stem in _stems(name):
                        for other, span in beside[stem]:
                            cells |= self._labels(file, other, other[len(stem) + 1 :], span)
                    self._clips[place] = _Clip(place.file, name, cells, name.rpartition(".")[0])

    def _labels(self, file: BinaryIO, name: str, ending: str, span: range | str) -> dict[str, str]:
        """The fields of a JSON file, or the text of another, such as ``spk``, under its ending."""
        remedy = "Correct that file, and write the shard again."
        if isinstance(span, str):
            raise RowError(f"{name} cannot be read: {span}", remedy)
        file.seek(span.start)
        ending, encoding = column_name(printable(ending)), self._encoding
        try:
            text = file.read(len(span)).decode(encoding or "utf-8").removeprefix("\ufeff")
        except LookupError as error:
            raise not_text(Path(name), encoding, error) from error
        except UnicodeError:
            if ending.endswith(("json", "spk")):
                cause = f"{name} is not {encoding or 'UTF-8'} text"
                raise RowError(cause, "Name its encoding with --encoding.") from None
            self._unused.append(name)
            return {}
        if not ending.endswith("json") or text.lstrip().startswith("["):
            return cells_of({ending.removesuffix(".txt"): text})
        with suppress(ValueError):
            if isinstance(record := DECODER.decode(text), dict):
                return cells_of(record)
        raise RowError(f"{name} is no valid JSON object", remedy)

    def _add_parquet(self, shard: Path) -> None:
        with containers.parquet_shard(shard) as file:
            if not (column := self._audio_column(shard, file)):
                return
            empty = set(_empty_rows(file, binary_columns(file.metadata)[column]))
            if len(empty) == file.metadata.num_rows:
                return
            records = named_records(shard, file)
        resolver = Resolver(shard.parent, self._root)
        for number, (place, record) in enumerate(records, 1):
            cells, path = cells_of(record), containers.row_path(shard, column, number)
            listed = cells.pop(column_name(f"{column}.path"), "")
            with noting(self.bad, place):
                # Where the bytes are null, Hugging Face reads the file at the path.
                if number in empty:
                    if not listed:
                        raise RowError("has no audio", "Fill it in, or remove the row.")
                    path = resolver.find(listed)
                name = tidy(listed) or f"{shard.name}/{column}/{number}"
                self._clips[place] = _Clip(path, name, cells)

    def _audio_column(self, shard: Path, file: pq.ParquetFile) -> str | None:
        """The chosen column, else the one of bytes and paths, else bytes where no path is."""
        features, leaves = _features(file), [leaf.path for leaf in file.metadata.schema]
        binary = [
            name
            for name in binary_columns(file.metadata)
            if features.get(name, {}).get("_type") not in ("Image", "Pdf")
        ]
        if "path" in self._columns.chosen:
            return {column_name(name): name for name in binary}.get(self._columns.chosen["path"])
        found = [name for name in binary if f"{name}.path" in leaves]
        labels = [column_name(leaf) for leaf in leaves if leaf not in binary]
        if not found and "path" not in self._columns.find(labels):
            found = binary
        if not found and any(map(SAMPLES.search, leaves)):
            log.warning(
                "%s holds decoded samples, which are not read. To have it hold audio files, use "
                "Dataset.cast_column('audio', Audio()) and write it again.",
                shard,
            )
        if len(found) > 1:
            raise EvalstoreError(
                f"{shard} has audio in the columns {' and '.join(found)}. Choose one, as in "
                f"--column path={found[0]}."
            )
        return found[0] if found else None


def named_records(path: Path, file: pq.ParquetFile) -> list[Record]:
    """A Parquet file's rows, with the names of Hugging Face's class labels for their numbers."""
    records = parquet_records(path, file)
    for column, feature in _features(file).items():
        if feature.get("_type") == "ClassLabel" and isinstance(feature.get("names"), list):
            # A hidden label, as in a test set, is -1.
            names = dict(enumerate(feature["names"]))
            for _, record in records:
                if isinstance(record.get(column), int):
                    record[column] = names.get(record[column])
    return records


def _features(file: pq.ParquetFile) -> dict[str, dict[str, Any]]:
    """What Hugging Face says of each column."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {name: each for name, each in features.items() if isinstance(each, dict)}
    return {}


def _empty_rows(file: pq.ParquetFile, leaf: str) -> Iterator[int]:
    """The rows, from 1, where a column is null. Statistics spare reading most row groups."""
    at, row = [each.path for each in file.metadata.schema].index(leaf), 1
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        statistics = group.column(at).statistics
        if statistics is None or statistics.null_count != 0:
            cells = (cell for batch in column_batches(file, leaf, number) for cell in batch)
            yield from (row + index for index, cell in enumerate(cells) if not cell.is_valid)
        row += group.num_rows


def _stems(name: str) -> list[str]:
    """The name up to each dot. WebDataset's key ends at the first, and WeSpeaker's at the last."""
    folder, slash, base = name.rpartition("/")
    return [folder + slash + stem for stem in accumulate(base.split(".")[:-1], "{}.{}".format)]
