"""A trial list or a score file as columns: two ids, a class, a score and whatever else it has."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, Place, RowError
from evalstore.etl.numbers import Numbers
from evalstore.etl.outputs.escaping import spreadsheet
from evalstore.etl.tables.grids import cell_text
from evalstore.etl.trials import dialects
from evalstore.etl.trials.cells import Cells, no_trials, read_cells
from evalstore.etl.trials.dialects import NO_ID, looks_like
from evalstore.etl.trials.layouts import LayoutFinder
from evalstore.progress import log

Codes = NDArray[np.int32]

_MOST_NAMED = 1000
_LABEL_REMEDY = "Write 1 or target for one speaker, 0 or nontarget for two, and spoof for a spoof."


class Coded(NamedTuple):
    """A column of text: its distinct values in order, and each row's place among them."""

    values: list[str]
    codes: Codes

    @classmethod
    def of(cls, cells: Iterable[str], rows: NDArray[np.integer] | slice = slice(None)) -> "Coded":
        """``rows`` says which of the cells each row has."""
        cells = list(cells)
        place = {value: at for at, value in enumerate(sorted(set(cells)))}
        return cls(list(place), np.array([place[cell] for cell in cells], np.int32)[rows])

    def mapped(self, turn: Callable[[str], str]) -> "Coded":
        return Coded.of(map(turn, self.values), self.codes)

    def where(self, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        return np.array(list(map(test, self.values)), bool)[self.codes]

    def at(self, row: int) -> str:
        return self.values[int(self.codes[row])]


class Fault(NamedTuple):
    """The rows that have it, what to say of one, and what to do."""

    rows: NDArray[np.bool_]
    cause: Callable[[int], str]
    remedy: str
    in_file: bool = True


@dataclass
class Pairs:
    """``texts`` has enroll and test, and the other fields of the file but for label and score."""

    path: Path
    numbers: NDArray[np.int32]
    unit: str
    texts: dict[str, Coded] = field(default_factory=dict)
    kept: dict[str, Coded] = field(default_factory=dict)
    classes: NDArray[np.int8] | None = None
    scores: NDArray[np.float64] | None = None
    score_column: str = ""

    @property
    def has_ids(self) -> bool:
        return not self.texts["enroll"].values == self.texts["test"].values == [NO_ID]

    def ids(self, row: int) -> str:
        return f"{self.texts['enroll'].at(row)} {self.texts['test'].at(row)}"

    def place(self, row: int) -> Place:
        return Place(self.path, int(self.numbers[row]), self.unit)

    def refuse(self, *faults: Fault) -> None:
        """Raise for the rows at fault, if there are any."""
        bad = [
            BadRow(self.place(row) if in_file else Place(self.path), cause(row), remedy)
            for rows, cause, remedy, in_file in faults
            for row in np.flatnonzero(rows)[:_MOST_NAMED].tolist()
        ]
        if bad:
            total = sum(int(fault.rows.sum()) for fault in faults)
            raise BadRowsError(bad, f"Those are the first of {total:,}." * (total > len(bad)))


def read_pairs(
    path: Path,
    value: str,
    column: Mapping[str, str] | None,
    encoding: str | None,
    sheet: str | None,
    known: Collection[str] = (),
) -> Pairs:
    """``value`` is label for a trial list, whose other columns are kept, or else score."""
    cells = read_cells(path, LayoutFinder(path, value, column, known), encoding, sheet)
    fields, names = dict(cells.layout.fields), cells.layout.names
    kept = cells.layout.kept if value == "label" else {}
    score = fields.pop("score", None)
    pairs, coded, scores = _gather(path, cells, {*fields.values(), *kept.values()}, score)
    pairs.kept = {k: coded[at].mapped(_plain) for k, at in kept.items() if coded[at].values != [""]}
    texts = {key: coded[at] for key, at in fields.items() if key not in ("attack", "gender")}
    pairs.refuse(*(_unfit(key, own) for key, own in texts.items()))
    if "label" in texts:
        pairs.classes = _classes(pairs, texts.pop("label"), names[fields["label"]])
    elif "claimed" in texts and "real" in texts:
        claimed, real = texts["claimed"], texts["real"]
        speaker = Coded.of(map(keys.clean, claimed.values + real.values)).codes
        same = speaker[claimed.codes] == speaker[len(claimed.values) + real.codes]
        pairs.classes = same.astype(np.int8)
    pairs.texts = texts | _ids(texts, len(pairs.numbers))
    if score is not None:
        more = " --column score= leaves the scores out." * (value == "label")
        pairs.scores = _numbers(pairs, pa.chunked_array(scores), cells.delimiter, more)
        pairs.score_column = f"column {score + 1}" if cells.layout.header is None else names[score]
        if value == "score" and len(names) > len(cells.layout.fields):
            log.info("The scores are those in %s.", pairs.score_column)
    # Arrow keeps freed memory for itself, where NumPy and DuckDB cannot use it.
    scores.clear()
    pa.default_memory_pool().release_unused()
    return pairs


def _gather(
    path: Path, cells: Cells, wanted: set[int], score: int | None
) -> tuple[Pairs, dict[int, Coded], list[pa.Array]]:
    """Text is coded block by block, so that each id is held once."""
    numbers, widths, scores = [], [], []
    values: dict[int, pa.Array] = {}
    codes: dict[int, list[Codes]] = {at: [] for at in wanted}
    for block in cells.blocks:
        numbers.append(block.numbers)
        widths.append(block.widths)
        scores += [] if score is None else [block.columns[score]]
        for at in wanted:
            seen = values.get(at, block.columns[at][:0])
            both = pa.concat_arrays([seen, block.columns[at]]).dictionary_encode("encode")
            values[at] = both.dictionary
            codes[at].append(both.indices[len(seen) :].to_numpy())
    pairs, found = Pairs(path, np.concatenate(numbers), cells.unit), np.concatenate(widths)
    if not len(found):
        raise no_trials(path)
    width = len(cells.layout.names)
    remedy = f"Give every line {width} fields. Ids with spaces need commas or tabs between."
    pairs.refuse(Fault(found != width, lambda row: f"has {found[row]} fields", remedy))
    coded = {
        at: Coded.of(map(cell_text, values[at].to_pylist()), np.concatenate(codes.pop(at)))
        for at in wanted
    }
    return pairs, coded, scores


def _plain(cell: str) -> str:
    """Without the apostrophe that `write` puts before what a spreadsheet would run."""
    return cell[1:] if cell[:1] == "'" and spreadsheet(cell[1:]) == cell else cell


def _unfit(name: str, cells: Coded) -> Fault:
    if name in ("pair", "side"):
        wrong = cells.where(lambda cell: not looks_like(name, cell))
        remedy = "Write a pair as enroll*test, and a side as a or b."
        return Fault(wrong, lambda row: f"{cells.at(row)!r} is no {name}", remedy)
    return Fault(cells.where(lambda cell: not cell), lambda _: f"has no {name}", "Fill it in.")


def _classes(pairs: Pairs, cells: Coded, header: str) -> NDArray[np.int8]:
    found = [dialects.label(cell, header) for cell in cells.values]
    classes = np.array([-1 if each is None else each for each in found], np.int8)[cells.codes]
    pairs.refuse(
        Fault(classes < 0, lambda row: f"the label {cells.at(row)!r} is not known", _LABEL_REMEDY)
    )
    return classes


def _ids(texts: dict[str, Coded], rows: int) -> dict[str, Coded]:
    if "pair" in texts:
        enroll = texts["pair"].mapped(lambda cell: cell.split("*")[0])
        test = texts["pair"].mapped(lambda cell: cell.split("*")[1])
    elif "test" in texts:
        enroll, test = texts.get("enroll") or texts["claimed"], texts["test"]
    else:
        return dict.fromkeys(("enroll", "test"), Coded([NO_ID], np.zeros(rows, np.int32)))
    if "side" in texts:
        second = texts["side"].where(lambda side: side.lower() == "b")
        used, codes = np.unique(2 * test.codes + second, return_inverse=True)
        test = Coded.of((dialects.on_side(test.values[i // 2], "ab"[i % 2]) for i in used), codes)
    return {"enroll": enroll.mapped(keys.clean), "test": test.mapped(keys.clean)}


def _numbers(
    pairs: Pairs, cells: pa.ChunkedArray, delimiter: str | None, more: str
) -> NDArray[np.float64]:
    try:
        trimmed = pc.utf8_trim_whitespace(cells) if pa.types.is_string(cells.type) else cells
        plain: NDArray[np.float64] = trimmed.cast(pa.float64()).to_numpy()
        if np.isfinite(plain).all():
            return plain
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        pass
    texts: Sequence[str] = [cell_text(cell) for cell in cells.to_pylist()]
    numbers, values = Numbers(texts, delimiter), np.full(len(texts), np.nan)
    causes, remedy = {}, ""
    for row, cell in enumerate(texts):
        try:
            values[row] = numbers.number(cell, "score")
        except RowError as error:
            causes[row], remedy = error.args
    pairs.refuse(Fault(np.isnan(values), causes.__getitem__, remedy + more))
    return values
