"""A run on given lists: from its systems' matches to every table of its results."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa

from evalstore.analytics.open_set.given import matching
from evalstore.analytics.open_set.given.figures import Figures
from evalstore.analytics.open_set.given.inputs import Given, gather
from evalstore.analytics.open_set.inputs import keys_of
from evalstore.analytics.open_set.leave_one_out.comparisons import compare
from evalstore.analytics.open_set.leave_one_out.figures import TARGETS
from evalstore.analytics.open_set.leave_one_out.points import at_target, at_threshold
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.open_set.leave_one_out.search import Matches
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.settings import Prepared
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.etl.lengths import WHOLE
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row

# Results have no count of enrolments, as each speaker has what the gallery lists. That also keeps
# them out of leading_group and verdicts, which advise on deploying at a run's most enrolments.
_CELL = {"seconds": WHOLE, "n_enroll": 0}
_RANKS = (1, 2, 3, 4, 5, 10, 20)
_RATES = (
    *("rule", "gallery_size", "threshold", "too_few", "dir", "dir_low", "dir_high", "far"),
    *("far_high", "misidentification", "mean_dir", "mean_dir_low", "mean_dir_high"),
)
_COMPARED = ("system", "other", "difference", "low", "high", "p_value", "p_holm")


def prepare(con: Connection, asked: Protocol) -> Prepared:
    lineage = Lineage(con)
    given = gather(con, asked, lineage)
    return Prepared(
        given.protocol, given.protocol.name, lineage, lambda: evaluate(given), given.notes
    )


def evaluate(given: Given) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol, probes = given.protocol, given.probes
    keys, speaker = keys_of(given.speakers["speaker"].to_pylist()), probes["speaker_no"].to_numpy()
    estimates: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
    with workspace() as space:
        _describe(space, given)
        for system, found, depth in _systems(space, given, keys):
            figures = Figures(
                found, speaker, given.gallery_size, keys, protocol.resamples, protocol.seed
            )
            space.add("probe_scores", matching.candidates(found, probes), model=system, **_CELL)
            ranks = [(most, figures.within_rank(most)) for most in _RANKS if most <= depth]
            space.add_rows("run_breakdowns", [_part("rank", system, *each) for each in ranks])
            shared = _counts(found, speaker, given.gallery_size) | _named("top1", ranks[0][1])
            for rule in protocol.rules:
                if rule == "combined" and depth < 2:
                    continue
                _store_rule(space, {"model": system} | _CELL, shared, figures, rule, given)
                if rule != "fixed":
                    for metric, estimate in figures.estimates(protocol.far, rule).items():
                        estimates[rule, metric][system] = estimate
        _store_comparisons(space, given, estimates)
        space.keep("open_set_results", "open_set_rates")
        return space.results()


def _systems(
    space: Workspace, given: Given, keys: np.ndarray
) -> Iterator[tuple[str, Matches, int]]:
    """Each with its matches, and how many candidates it has for a probe."""
    for model in given.vectors:
        yield model, matching.of_model(space, given, model, keys), given.gallery_size
    for name, rows in given.results.items():
        yield name, *matching.of_results(rows, given.probes["speaker_no"].to_numpy())


def _describe(space: Workspace, given: Given) -> None:
    p, windows = given.protocol, given.windows
    same = ("standing", "held_out", "fixed_threshold", "raw_centroids", "splits", "resamples")
    is_probe, position = windows["role"].to_numpy() == "probe", windows["position"].to_numpy()
    settings = {name: getattr(p, name) for name in (*same, "seed", "leave_one_out")} | {
        "rules": list(p.rules),
        "target_far": p.far,
        "n_probes": position[is_probe].max(),
        "paired_backends": [],
        "shrunk": False,
        "listed_speakers": len(given.speakers),
        "usable_speakers": len(given.speakers),
    }
    space.add_rows("open_set_settings", [settings])
    space.add_rows(
        "given_runs", [{"trial_list": p.trials, "strangers_named": given.strangers_named}]
    )
    space.add("run_inputs", given.systems)
    space.add_rows("run_cells", [_CELL | {"n_enroll": position[~is_probe].max(initial=0)}])
    space.add("run_speakers", given.speakers)
    space.add("run_windows", windows)


def _counts(found: Matches, speaker: np.ndarray, gallery_size: int) -> Row:
    known = speaker < gallery_size
    return {
        f"{side}_{what}": count
        for side, own in (("known", known), ("unknown", ~known & (found.first_no >= 0)))
        for what, count in (("probes", own.sum()), ("speakers", len(np.unique(speaker[own]))))
    }


def _store_rule(
    space: Workspace, key: Row, shared: Row, figures: Figures, rule: str, given: Given
) -> None:
    protocol, resamples = given.protocol, figures.under(rule)
    if rule == "fixed":
        fixed = at_threshold(resamples.searches, protocol.fixed_threshold, figures.weights)
        points = [fixed | {"rule": rule, "too_few": False}]
    else:
        targets = dict.fromkeys([protocol.far, *protocol.other_fars, *TARGETS])
        points = [row for target in targets for row in at_target(resamples, target)]
    if not given.strangers_named:
        # A limit that took each probe for a speaker held 85 times in 100, and not 95.
        points = [row for row in points if not row.get("promised")]
        points = [row | {"far_high": None, "more_speakers": None} for row in points]
    if rule != "fixed":
        space.add_rows("operating_points", [key | row for row in points])
    rates = key | {name: points[0].get(name) for name in _RATES} | {"margin": 0.0}
    chosen = {name: rates[name] for name in (*key, "rule", "threshold", "margin", "too_few")}
    space.add_rows("run_rules", [chosen | {"split": 0}])
    hits = {
        "identified": round(rates["dir"] * shared["known_probes"]),
        "false_accepts": round(rates["far"] * shared["unknown_probes"]),
    }
    eers = _named("top_s_eer", figures.eer(rule, top1=False))
    eers |= _named("top1_eer", figures.eer(rule, top1=True))
    space.add_rows("open_set_summary", [rates | shared | hits | eers])


def _store_comparisons(
    space: Workspace, given: Given, estimates: dict[tuple[str, str], dict[str, Estimate]]
) -> None:
    """Rule strict decides who leads, since it is the published one and every system has it."""
    baseline, rows = given.protocol.baseline or "", []
    for (rule, metric), found in estimates.items():
        others = [system for system in found if system != baseline and baseline in found]
        families = {"baseline": [(system, baseline) for system in others]}
        if (rule, metric) == ("strict", "mean_dir"):
            contenders = [system for system in found if system not in given.untrained]
            families["all pairs"] = [pair[::-1] for pair in combinations(contenders, 2)]
            places = [_part("ranking", system, "all", found[system]) for system in contenders]
            space.add_rows("run_breakdowns", places)
        for family, pairs in families.items():
            key = _CELL | {"rule": rule, "metric": metric, "family": family}
            for row in compare(found, pairs) if pairs else ():
                size = {
                    "detectable": row["detectable_gap"],
                    "speakers": found[row["other"]].speakers,
                }
                rows.append(key | size | {name: row[name] for name in _COMPARED})
    space.add_rows("run_comparisons", rows)


def _named(name: str, estimate: Estimate) -> Row:
    low, high = estimate.interval()
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}


def _part(breakdown: str, system: str, value: object, estimate: Estimate) -> Row:
    """A row of ``run_breakdowns``: the share within a rank, or what the ranking goes by."""
    kinds = {
        "rank": {"dimension": "rank", "metric": "cmc"},
        "ranking": {"dimension": "speakers", "metric": "mean_dir", "rule": "strict"},
    }
    key = {"breakdown": breakdown, "system": system, "value": str(value)}
    return _CELL | kinds[breakdown] | key | estimate.as_row()
