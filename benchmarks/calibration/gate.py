"""The gate and the choice of a checkpoint, set against the truth of simulated speakers.

The margin is set to the candidate's true loss, so that every pass and every fail is wrong.
"""

from collections import defaultdict
from functools import cache, partial
from itertools import cycle

import numpy as np

from evalstore.analytics import series
from evalstore.analytics.gate import diarization as gate_diarization
from evalstore.analytics.gate.checks import ALL, Check
from evalstore.analytics.gate.decision import decide
from evalstore.analytics.open_set.leave_one_out.comparisons import difference
from evalstore.analytics.verification import paired, resampling

from . import diarization, open_set, verification, worlds
from .open_set import TARGET
from .table import Row

RUNS = {40: 300, 150: 300, 600: 75}
BREAKDOWN_RUNS = {40: 200, 150: 200, 600: 1000}
SERIES_RUNS = {40: 500, 150: 400, 600: 120}
RECORDING_RUNS = dict.fromkeys((6, 16, 40, 150, 300), 500)
POPULATION = 240_000
CHECKPOINTS = 20
# The share of its noise that a candidate has in common with the model in use.
KINSHIP = {"retrained": 0.5, "fine-tuned": 0.98}
# One candidate is the model in use, but fails on so many of the speakers.
BROKEN = 0.01
# Another gives no turns for so many of the recordings.
SILENT = 0.02
# A series that rises, stays level for eleven checkpoints, and then gets worse.
OVERFITTED = [*np.linspace(1.5, 1, 5), *[1] * 10, *np.linspace(1.1, 1.6, 5)]
TEST, INTERVAL = 0.95, 0.92


def loss_of(candidate, other):
    return Check.of(ALL, candidate, other).loss


def wrong(name, loss, true_loss):
    outcome = decide(loss, true_loss)["outcome"]
    yield f"The margin worse, {name}: does not pass", TEST, outcome != "pass"
    if name.startswith(("`mean_dir`, retrained", "EER, retrained", "DER")):
        yield f"The margin worse, {name}: does not fail", TEST, outcome != "fail"


def by_dir(world, speakers, rng, true):
    crowd = worlds.people(world, speakers, rng)
    speaker = np.arange(speakers).repeat(crowd.probes)
    figures = partial(open_set.figures_of, crowd, speaker)
    good, poor = true(1), true(worlds.WORSE)
    gaps = {
        "mean_dir": good.mean_dir(TARGET) - poor.mean_dir(TARGET),
        "dir": good.dir_at(TARGET) - poor.dir_at(TARGET),
    }
    for kin, alike in KINSHIP.items():
        heard = worlds.recordings(crowd, speaker, rng, (1, worlds.WORSE), alike)
        old, new = (figures(*each) for each in heard)
        estimates = new.estimates(TARGET), old.estimates(TARGET)
        for metric, gap in gaps.items():
            loss = loss_of(*(each[metric] for each in estimates))
            yield from wrong(f"`{metric}`, {kin}", loss, gap)
    half = crowd.cluster[speaker] < 3
    loss = loss_of(*(f.estimates(TARGET, probes=half)["dir"] for f in (new, old)))
    gap = np.mean(
        [good.dir_at(TARGET, cluster=c) - poor.dir_at(TARGET, cluster=c) for c in range(3)]
    )
    yield from wrong("a group's `dir`, fine-tuned", loss, gap)


def by_breakdown(world, speakers, rng, true):
    crowd = worlds.people(world, speakers, rng)
    speaker = np.arange(speakers).repeat(crowd.probes)
    [(probes, centroids)] = worlds.recordings(crowd, speaker, rng)
    works = (rng.random(speakers) >= BROKEN)[speaker, None]
    new, old = (
        open_set.figures_of(crowd, speaker, each, centroids).estimates(TARGET)["mean_dir"]
        for each in (probes * works, probes)
    )
    true_loss = BROKEN * true(1).mean_dir(TARGET)
    yield from wrong("`mean_dir`, fails on 1% of speakers", loss_of(new, old), true_loss)


def by_eer(world, speakers, rng, true):
    weights = weights_of(speakers)
    for kin, alike in KINSHIP.items():
        trials, scores, _ = verification.corpus(world, speakers, rng, (worlds.WORSE, 1), alike)
        new, old = (paired.estimates(each, trials, weights, 0.01) for each in scores)
        for metric, name in (("eer", "EER"), ("min_dcf", "minDCF")):
            loss = loss_of(new[metric], old[metric])
            yield from wrong(f"{name}, {kin}", loss, true["worse"][metric] - true["one"][metric])


def by_der(world, count, rng):
    errors, speech = diarization.recordings(world, count, rng)["DER"]
    true = diarization.truth(world)["DER"]
    loss = gate_diarization.loss(errors[diarization.WORSE], errors[0], speech)
    yield from wrong("DER", loss, true[diarization.WORSE] - true[0])
    silent = np.where(rng.random(count) < SILENT, speech, errors[0])
    loss = gate_diarization.loss(silent, errors[0], speech)
    yield from wrong("no output for 2% of recordings", loss, SILENT * (1 - true[0]))


def of_series(world, speakers, rng, true):
    crowd = worlds.people(world, speakers, rng)
    speaker = np.arange(speakers).repeat(crowd.probes)
    levels = [*[1] * (CHECKPOINTS + 1), *OVERFITTED[:4], *OVERFITTED[15:]]
    rival, *every = (
        open_set.figures_of(crowd, speaker, *each).estimates(TARGET)["mean_dir"]
        for each in worlds.recordings(crowd, speaker, rng, levels)
    )
    equal = dict(enumerate(every[:CHECKPOINTS]))
    crowned = "worse" in series.findings(equal).values()
    yield "Of twenty equal checkpoints none is called better, `mean_dir`", TEST, not crowned
    overfitted = dict(enumerate([*every[20:24], *every[:11], *every[24:]]))
    found = series.findings(overfitted)
    step = next(step for step in found if found[step] == "chosen")
    low, high = overfitted[step].interval()
    held = low <= true(OVERFITTED[step]).mean_dir(TARGET) <= high
    yield "Overfitted series: the chosen one is among the best", None, OVERFITTED[step] == 1
    if world != "look-alikes":
        yield "Overfitted series: its interval, but for look-alikes", INTERVAL, held
    against = difference(overfitted[step], rival)
    beats = against["difference"] > 0 and against["p_value"] <= 0.05
    yield "Overfitted series: it does not beat an equal model", TEST, not beats
    trials, scores, _ = verification.corpus(world, speakers, rng, [1] * CHECKPOINTS)
    eers = [paired.estimates(each, trials, weights_of(speakers), 0.01)["eer"] for each in scores]
    crowned = "worse" in series.findings(dict(enumerate(eers))).values()
    yield "Of twenty equal checkpoints none is called better, EER", TEST, not crowned


@cache
def weights_of(speakers):
    return resampling.draw(speakers, 1000, 1337)


@cache
def true_dir(world, speakers, population, level):
    return worlds.truth(world, speakers, population, level=level)


def tally(world, size, runs, seed, statements):
    seen = defaultdict(list)
    for run in range(runs):
        for statement, bar, held in statements(
            np.random.default_rng([seed, size, run, *world.encode()])
        ):
            seen[statement, bar].append(held)
    return [
        Row(statement, world, size, len(held), float(np.mean(held)), bar)
        for (statement, bar), held in seen.items()
    ]


def measure_dir(world, speakers, runs, population=POPULATION):
    true = partial(true_dir, world, speakers, population)
    return tally(world, speakers, runs, 1, lambda rng: by_dir(world, speakers, rng, true))


def measure_eer(world, speakers, runs, population=POPULATION // 2):
    true = verification.truth(world, speakers, population)
    return tally(world, speakers, runs, 2, lambda rng: by_eer(world, speakers, rng, true))


def measure_breakdown(world, speakers, runs):
    true = partial(true_dir, world, speakers, POPULATION)
    return tally(world, speakers, runs, 5, lambda rng: by_breakdown(world, speakers, rng, true))


def measure_der(world, count, runs):
    return tally(world, count, runs, 3, partial(by_der, world, count))


def measure_series(speakers, runs, population=POPULATION // 4):
    """Each run is slow, so the worlds take turns."""
    turns = cycle(worlds.WORLDS)

    def statements(rng):
        world = next(turns)
        return of_series(world, speakers, rng, partial(true_dir, world, speakers, population))

    return tally("all five", speakers, runs, 4, statements)


def _rows(measure, every_world, sizes, share):
    for world in every_world:
        for size, runs in sizes.items():
            yield from measure(world, size, max(round(share * runs), 1))


def dir_rows(share=1.0):
    yield from _rows(measure_dir, worlds.WORLDS, RUNS, share)
    yield from _rows(measure_breakdown, ["unequal probes"], BREAKDOWN_RUNS, share)


def der_rows(share=1.0):
    yield from _rows(measure_der, diarization.WORLDS, RECORDING_RUNS, share)


def eer_rows(share=1.0):
    yield from _rows(measure_eer, worlds.WORLDS, RUNS, share)


def series_rows(share=1.0):
    for speakers, runs in SERIES_RUNS.items():
        yield from measure_series(speakers, max(round(share * runs), 1))
