"""Every system's scores: imported, from a model with a back end, calibrated or fused."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstore.analytics import backends
from evalstore.analytics.arrays import Doubles, normalised
from evalstore.analytics.backends import stored
from evalstore.analytics.backends.base import Backend, Cosine, sums
from evalstore.analytics.verification.inputs import Inputs, Part
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE


@dataclass(frozen=True)
class System:
    """Scores of the tested trials and of any development ones. NaN is a side with no vector."""

    name: str
    recipe: str
    scores: Doubles
    development: Doubles | None
    reads_as_llrs: bool
    model: str | None = None
    score_set: str | None = None
    calibration: list[float] | None = None
    backend: Backend | None = None
    deployed: Doubles | None = None  # Where the scores are by folds, those of ``calibration``.


def score_all(inputs: Inputs) -> list[System]:
    """Imported scores, each model's back ends, the calibration of each of those, and the fusion.

    ``galleries.systems`` tells from this order what a stored system is made of.
    """
    other = inputs.development.imported if inputs.development else {}
    found = [
        System(name, "imported", scores, other.get(name), True, score_set=name)
        for name, scores in inputs.tested.imported.items()
    ]
    for model in inputs.tested.vectors:
        found += _of_model(inputs, model)
    found = _named_apart(found)
    plain, settings = list(found), inputs.settings
    if settings.calibrate:
        found += [_calibrated(inputs, f"{each.name}+calibrated", [each]) for each in plain]
    if settings.fuse:
        if len(plain) < 2:
            raise EvalstoreError(f"--fuse needs two systems, and there is only {plain[0].name}.")
        found.append(_calibrated(inputs, "fusion", plain))
    return _named_apart(found)


def fitted_tables(systems: list[System]) -> dict[str, pa.Table]:
    """What deploying the systems takes, besides their rows of results."""
    return stored.tables((e.model, WHOLE, e.backend) for e in systems if e.model and e.backend)


def _named_apart(systems: list[System]) -> list[System]:
    """Imported scores keep their name; a computed system that shares it says what it is."""
    uses = Counter(each.name for each in systems)
    return [
        replace(each, name=f"{each.name} (computed)")
        if uses[each.name] > 1 and each.recipe != "imported"
        else each
        for each in systems
    ]


def _of_model(inputs: Inputs, model: str) -> Iterator[System]:
    """Memory holds one set of vectors at a time: to train on, to test, or to calibrate on."""
    fitted, other = _fitted(inputs, model), inputs.development
    tested = scores_by(fitted, inputs.tested, model)
    known = scores_by(fitted, other, model) if other else None
    for place, (name, backend) in enumerate(zip(inputs.settings.backends, fitted, strict=True)):
        yield System(
            inputs.labels[model] + ("" if name == "cosine" else f"+{name}"),
            backend.recipe,
            tested[place],
            known[place] if known else None,
            not backend.rests_on_cosines,
            model=model,
            backend=backend,
        )


def _fitted(inputs: Inputs, model: str) -> list[Backend]:
    asked, training = inputs.settings, inputs.training[model]() if inputs.training else None
    return [backends.fit(n, training, top_n=asked.top_n, lda=asked.lda) for n in asked.backends]


def scores_by(fitted: list[Backend], part: Part, model: str) -> list[Doubles]:
    """One model's scores on one list, by each back end."""
    return list(map(_Scorer(part, model).scores, fitted))


class _Scorer:
    """The back ends that rest on cosines share them."""

    def __init__(self, part: Part, model: str) -> None:
        self._listing = part.listing
        self._stored = part.vectors[model]
        self._plain: tuple[Doubles, Doubles] | None = None

    def scores(self, backend: Backend) -> Doubles:
        pairs = self._listing.enroll, self._listing.test
        if backend.rests_on_cosines:
            if self._plain is None:
                unit = self._by_side(*self._stored.read(turn=normalised))
                self._plain = unit, Cosine().sides(unit).products(*pairs)
            unit, products = self._plain
            scores = backend.sides(unit).scores(*pairs, products)
        else:
            self._plain = None
            unit = self._by_side(backend.project(*self._stored.read()))
            scores = backend.sides(unit).scores(*pairs)
        failed = np.asarray(~unit.any(axis=1))
        scores[failed[pairs[0]] | failed[pairs[1]]] = np.nan
        return scores

    def _by_side(self, unit: Doubles) -> Doubles:
        """A vector for each side: the mean direction of its utterances."""
        listing = self._listing
        if len(unit) == listing.sides:
            return unit
        return normalised(sums(unit, listing.side_of, listing.sides))


def _calibrated(inputs: Inputs, name: str, sources: list[System]) -> System:
    from evalstore.analytics.verification import calibration

    scores = np.column_stack([each.scores for each in sources])
    listing, other = inputs.tested.listing, inputs.development
    trials = listing.by_speaker()
    if trials is None or (other and other.listing.speaker is None):
        raise EvalstoreError(
            "The trials' speakers are unknown, so calibration cannot be kept from seeing those "
            "it is tested on. Ingest the list again with --utt2spk."
        )
    deployed = None
    if other is None:
        weights = calibration.fit(scores[~listing.spoof], listing.target[~listing.spoof])
        llrs = calibration.cross_validated(scores, trials, inputs.settings.seed)
        how, deployed = f"{calibration.FOLDS}-fold by speaker", calibration.apply(weights, scores)
    else:
        free = _of_other_speakers(inputs, other) & ~other.listing.spoof
        known = np.column_stack([e.development for e in sources if e.development is not None])
        weights = calibration.fit(known[free], other.listing.target[free])
        llrs = calibration.apply(weights, scores)
        how = f"on {free.sum():,} trials of {other.listing.name}"
    recipe = f"logistic regression of {', '.join(each.name for each in sources)}, {how}"
    model = sources[0].model if len(sources) == 1 else None
    return System(
        name, recipe, llrs, None, True, model, calibration=weights.tolist(), deployed=deployed
    )


def _of_other_speakers(inputs: Inputs, other: Part) -> np.ndarray:
    """The development trials with no tested speaker on either side."""
    tested = inputs.tested.listing
    seen = np.array(pc.is_in(other.listing.speaker, pa.array(tested.speaker_names)))
    if tested.window_ids is not None and other.listing.window_ids is not None:
        shared = np.isin(other.listing.window_ids, tested.window_ids[tested.window_ids >= 0])
        speakers = pc.take(other.listing.speaker, other.listing.side_of[shared])
        seen |= np.array(pc.is_in(other.listing.speaker, speakers))
    free: np.ndarray = ~seen[other.listing.enroll] & ~seen[other.listing.test]
    note = f"Calibration leaves out {(~free).sum():,} trials that have a tested speaker."
    if not free.all() and note not in inputs.notes:
        inputs.notes.append(note)
    return free
