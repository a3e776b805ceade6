"""The comparisons between a run's models. Whatever the protocol, they leave one out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.comparisons import compare
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.open_set.protocols import LEAVE_ONE_OUT_RULES
from evalstore.analytics.workspace import Workspace
from evalstore.schema.rows import Row

Pairs = Sequence[tuple[str, str]]
_FLOORS = ("baseline", "untrained")


class Ranking:
    """Takes each cell's figures, from any thread, and then stores what they show of the models."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._protocol = inputs, inputs.protocol
        self._estimates: dict[tuple[float, int, str, str], dict[str, Estimate]] = defaultdict(dict)

    def add(self, key: Row, figures: Figures) -> None:
        protocol = self._protocol
        for rule in protocol.rules if protocol.leave_one_out else LEAVE_ONE_OUT_RULES:
            for metric, estimate in figures.estimates(protocol.far, rule).items():
                self._estimates[key["seconds"], key["n_enroll"], rule, metric][key["model"]] = (
                    estimate
                )

    def store(self, space: Workspace) -> None:
        protocol, models = self._protocol, list(self._inputs.vectors)
        baseline, contenders = protocol.baseline or "", self._contenders()
        floors = [m for m in models if self._inputs.kinds[m] in _FLOORS]
        everywhere: dict[str, Pairs] = {
            "baseline": [(model, baseline) for model in models if model != baseline],
            "backend": [
                (name, model) for model, _, name in self._inputs.systems() if name != model
            ],
        }
        deciding: dict[str, Pairs] = {
            "all pairs": [(later, earlier) for earlier, later in combinations(contenders, 2)],
            "floor": list(product([m for m in contenders if m not in floors], floors)),
        }
        compared, ranked = [], []
        for (seconds, n_enroll, rule, metric), found in sorted(self._estimates.items()):
            key = {"seconds": seconds, "n_enroll": n_enroll, "rule": rule, "metric": metric}
            decides = (n_enroll, rule, metric) == (
                max(protocol.enroll or ()),
                "combined",
                "mean_dir",
            )
            for family, pairs in (everywhere | deciding if decides else everywhere).items():
                compared += [key | {"family": family} | row for row in _family(found, pairs)]
            if decides:
                ranked += [key | _place(model, found[model]) for model in contenders]
        space.add_rows("run_comparisons", compared)
        space.add_rows("run_breakdowns", ranked)

    def _contenders(self) -> list[str]:
        """Trained models. A floor contends only as the given baseline, or for want of those."""
        kinds = {model: self._inputs.kinds[model] for model in self._inputs.vectors}
        any_trained = any(kind not in _FLOORS for kind in kinds.values())
        return [
            model
            for model, kind in kinds.items()
            if kind not in _FLOORS
            or (kind == "baseline" and (model == self._inputs.given_baseline or not any_trained))
        ]


def _family(found: dict[str, Estimate], pairs: Pairs) -> Iterator[Row]:
    for row in compare(found, pairs) if pairs else ():
        one, other = row["system"], row["other"]
        speakers = min(found[one].speakers, found[other].speakers)
        spread = float((found[one].resampled - found[other].resampled).std())
        yield {name: row[name] for name in ("difference", "low", "high", "p_value", "p_holm")} | {
            "system": one,
            "other": other,
            "detectable": row["detectable_gap"],
            "speakers": speakers,
            "speaker_sd": spread * speakers**0.5,
        }


def _place(model: str, estimate: Estimate) -> Row:
    key = {"breakdown": "ranking", "system": model, "dimension": "speakers", "value": "all"}
    return key | estimate.as_row()
