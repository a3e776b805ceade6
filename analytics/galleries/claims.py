"""The 1:1 rule of a verification run: its threshold, its calibration and what its trials show."""

from dataclasses import dataclass

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.galleries import rules, stored
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.sizes import per_cent
from evalstore.analytics.galleries.systems import System
from evalstore.analytics.open_set.leave_one_out.cell import Flags
from evalstore.analytics.open_set.leave_one_out.thresholds import FarLimits, Strangers
from evalstore.analytics.verification import calibration, listing
from evalstore.analytics.verification.figures import Scores
from evalstore.analytics.verification.resampling import Trials
from evalstore.errors import EvalstoreError, counted
from evalstore.etl.lengths import WHOLE
from evalstore.options import parse_rate
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column


@dataclass(frozen=True, kw_only=True)
class ClaimRule(rules.Rule):
    """Its rates are those of the trials that set the threshold. ``dir`` is 1 less ``frr``."""

    system: str
    trial_list: str
    # An average of more or fewer clips scores strangers otherwise, so the trials' counts hold.
    least_enroll: int
    calibration: list[float] | None  # A weight for each input, and then the offset.
    calibrated: bool  # True where the threshold is for the log-likelihood ratio.
    promised: bool
    frr: float
    frr_low: float | None
    frr_high: float | None

    def llr(self, scores: Doubles) -> float | None:
        """The natural log-likelihood ratio, from a score of each input."""
        if self.calibration is None:
            return None
        return float(calibration.apply(np.array(self.calibration), scores[None])[0])


def from_run(con: Connection, system: System, choice: Choice) -> ClaimRule:
    row, run = system.row, system.row["run"]
    if choice.rule or not choice.whole_clips:
        raise EvalstoreError(
            f"Run {run} is a verification run, which holds the score of a whole clip against one "
            f"threshold. Leave out {'--rule' if choice.rule else '--seconds'}."
        )
    trials = listing.read(con, row["trial_list"], (), (), [])
    judged = ~trials.spoof
    target = row["target_far"] if choice.far is None else parse_rate(choice.far, "far")
    scores = np.column_stack([_scores(con, each) for each in system.inputs])[judged]
    calibrated = row["calibration"] is not None
    values = calibration.apply(np.array(row["calibration"]), scores) if calibrated else scores[:, 0]
    speakers = trials.by_speaker()
    limits = None if speakers is None else far_limits(values, speakers.where(judged))
    point, notes = _point(values, trials.target[judged], limits, run, target, bool(choice.promised))
    low = high = None
    if target == row["target_far"] and not choice.promised:
        # The report's, which no calibration that has seen a trial's speakers has made too good.
        point["frr"], low, high = row["frr"], row["frr_low"], row["frr_high"]
    utterances = np.bincount(trials.side_of)[trials.enroll]
    n_enroll = int(np.median(utterances))
    if any(max(stored.window_counts(con, each).values()) > n_enroll for each in system.galleries):
        notes.append(
            f"The trials of run {run} enrol from {counted(n_enroll, 'utterance')}, so a person's "
            "later clips do not count."
        )
    out_of_date = lineage.notice(con, run)
    synthetic = column(
        con, "from run_inputs join corpora using (corpus) where run = $run and synthetic", run=run
    )
    models = [each["model"] for each in system.inputs]
    doubts = rules.doubts(con, {"run": run, "synthetic": bool(synthetic)}, models, out_of_date)
    return ClaimRule(
        rule="one-to-one",
        margin=0.0,
        n_enroll=n_enroll,
        least_enroll=int(utterances.min()),
        gallery_size=1,
        seconds=WHOLE,
        run=run,
        backend=system.inputs[0]["backend"] if len(system.inputs) == 1 else None,
        target_far=target,
        dir=1 - point["frr"],
        dir_low=None if high is None else 1 - high,
        dir_high=None if low is None else 1 - low,
        frr_low=low,
        frr_high=high,
        notes=(*system.notes, *notes, *doubts),
        out_of_date=out_of_date,
        system=row["system"],
        trial_list=row["trial_list"],
        calibration=system.calibration,
        calibrated=calibrated,
        promised=bool(choice.promised),
        **point,
    )


def far_limits(scores: Doubles, trials: Trials) -> FarLimits:
    """A non-target trial is a stranger's search in a gallery of one."""
    kept = np.flatnonzero(~trials.target & ~np.isnan(scores))
    kept = kept[np.argsort(-scores[kept])]
    strangers = Strangers(kept, trials.right[kept], trials.left[kept], scores[kept])
    return FarLimits(strangers, 1 + int(max(trials.left.max(), trials.right.max())))


def _scores(con: Connection, row: Row) -> Doubles:
    """Those of a plain system, in the order of the trials. NaN is a side with no vector."""
    source, key = "run_scores where run = ? and system = ?", ["run", "system"]
    if row["score_set"] is not None:
        source = "imported_scores where trial_list = ? and score_set = ?"
        key = ["trial_list", "score_set"]
    found = con.sql(f"select score from {source} order by trial_no", params=[row[k] for k in key])
    return np.asarray(found.to_arrow_table()["score"].to_numpy(), np.float64)


def _point(
    values: Doubles, same: Flags, limits: FarLimits | None, run: str, target: float, promised: bool
) -> tuple[Row, list[str]]:
    """The threshold and its rates, and notes on them. ``same`` marks the target trials."""
    failed, far = np.isnan(values), per_cent(target)
    kept = same | ~failed
    scores = Scores(np.where(failed, -np.inf, values)[kept], same[kept])
    unknown = "The trials' speakers are unknown. Ingest the list again with --utt2spk."
    if not promised:
        threshold = scores.far_threshold(target)
    elif limits is None:
        raise EvalstoreError(f"Run {run} cannot promise a FAR. {unknown}")
    elif (lowest := limits.promised(target)) is None:
        raise EvalstoreError(
            f"Run {run} cannot promise a FAR of {far}. That takes at least "
            f"{counted(limits.more_speakers(target), 'more speaker')}. Evaluate a larger list, or "
            "raise --far or leave out --promised."
        )
    else:
        threshold = lowest
    frr, accepted = map(float, scores.rates(threshold))
    notes = [] if limits else [f"FAR has no upper limit. {unknown}"]
    if target * len(scores.nontargets) < 1:
        notes.append(
            f"Run {run} has {counted(len(scores.nontargets), 'non-target trial')}, too few to "
            f"place a threshold for a FAR of {far}."
        )
    high = limits and limits.high(threshold)
    return {"threshold": threshold, "frr": frr, "far": accepted, "far_high": high}, notes
