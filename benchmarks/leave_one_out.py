"""Does leave-one-out hold on the real speech in a store, and can a rule beat `combined`?

python benchmarks/leave_one_out.py STORE [--seconds 2] [--repeats 40]
"""

import argparse
import hashlib
from dataclasses import replace

import duckdb
import numpy as np

from evalstore.analytics.arrays import normalised
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.thresholds import impostors_allowed
from evalstore.analytics.scoring import Vectors

TARGET = 0.01
RANGE = "{:.1%} ({:.1%} to {:.1%})"
WINDOWS = """
    select corpus || '/' || speaker as name, role = 'enroll' as enrols, vector
    from internal.planned_windows join embeddings using (window_id)
    where model = ? and seconds = ? and vector is not null
    order by name, role, position
"""


def load(store, model, seconds):
    found = store.execute(WINDOWS, [model, seconds]).fetchnumpy()
    names, speaker = np.unique(found["name"], return_inverse=True)
    unit, enrols = normalised(np.stack(found["vector"])), found["enrols"]
    sums = np.zeros((len(names), unit.shape[1]))
    np.add.at(sums, speaker[enrols], unit[enrols])
    keys = [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1 for name in names]
    gallery = Vectors(normalised(sums), np.arange(len(names)))
    return Cell(Vectors(unit[~enrols], speaker[~enrols]), gallery, sums.any(axis=1), np.array(keys))


def headline(figures, rule="combined"):
    return figures.points([TARGET], rules=[rule])[0]


def halves(cell, rng):
    """The limit that half of the speakers give, and their threshold's FAR on the other half."""
    chosen = rng.random(len(cell.keys)) < 0.5
    one, other = cell.among(chosen), cell.among(~chosen)
    size = min(one.size, other.size)
    point = headline(Figures(one, size))
    return point["far_high"], Figures(other, size).at_threshold(point["threshold"])["far"]


def without_a_probe(cell, rng):
    kept = np.arange(len(cell.probes.unit)) != rng.integers(len(cell.probes.unit))
    return headline(Figures(replace(cell, probes=cell.probes.where(kept))))["dir"]


def checks(cell, repeats):
    rng, figures = np.random.default_rng(0), Figures(cell)
    point, counts = headline(figures), figures.counts()
    limit, far = np.transpose([halves(cell, rng) for _ in range(repeats)])
    quarters = [Figures(cell, seed=seed).quarter_check(TARGET) for seed in range(repeats)]
    moves = [abs(without_a_probe(cell, rng) - point["dir"]) for _ in range(repeats)]

    def mean(name):
        return np.mean([quarter[name] for quarter in quarters])

    return {
        "Enrolled; strangers": f"{cell.size}; {counts['stranger_speakers']}",
        "DIR, `strict`": f"{headline(figures, 'strict')['dir']:.1%}",
        "DIR, `combined`": RANGE.format(point["dir"], point["dir_low"], point["dir_high"]),
        "FAR at most": f"{point['far_high']:.1%}",
        "A half's limit; its FAR on the other half": f"{limit.mean():.1%}; {far.mean():.2%}",
        "The other half is within the limit": f"{(far <= limit).sum()} of {repeats}",
        "A quarter predicts": RANGE.format(*map(mean, ("dir", "dir_low", "dir_high"))),
        "The whole is within that range": f"{mean('within') * repeats:.0f} of {repeats}",
        "FAR of the predicted threshold": f"{mean('measured_far'):.2%}",
        "Points that one probe moves DIR, median": f"{100 * np.median(moves):.2f}",
    }


def rival_dir(cell, lead=1.0, rivals=1, crowding=0.0, centring=0.0):
    """DIR of score + lead * (score - mean of the next matches) - crowding of the centroid."""
    mean = centring * cell.gallery.unit.mean(axis=0)
    probes, gallery = normalised(cell.probes.unit - mean), normalised(cell.gallery.unit - mean)
    scores, near = probes @ gallery.T, gallery @ gallery.T
    np.fill_diagonal(near, -np.inf)
    own = cell.probes.speaker_no[:, None] == cell.gallery.speaker_no
    nearest = np.argsort(-near, axis=1)[:, :6]

    def values(scores, absent):
        best, top = scores.argmax(axis=1), -np.sort(-scores, axis=1)[:, : rivals + 1]
        # A stranger's own centroid is no neighbour of their match either.
        around = np.where(nearest[best] == absent[:, None], -9, near[best[:, None], nearest[best]])
        crowd = np.sort(around, axis=1)[:, 1:].mean(axis=1)
        return best, top[:, 0] + lead * (top[:, 0] - top[:, 1:].mean(axis=1)) - crowding * crowd

    place = cell.places()[cell.probes.speaker_no]
    strangers = np.sort(values(np.where(own, -np.inf, scores), place)[1])[::-1]
    best, known = values(scores, np.full(len(place), -1))
    bar = strangers[max(impostors_allowed(len(strangers), TARGET), 0)]
    return ((best == place) & (known > bar))[place >= 0].mean()


RIVALS = {
    "`combined`": {},
    "half the lead": {"lead": 0.5},
    "twice the lead": {"lead": 2},
    "four times the lead": {"lead": 4},
    "lead over the mean of the next 2": {"rivals": 2},
    "lead over the mean of the next 3": {"rivals": 3},
    "lead over the mean of the next 5": {"rivals": 5},
    "twice the lead over the next 5": {"lead": 2, "rivals": 5},
    "less a quarter of the crowding": {"crowding": 0.25},
    "less half the crowding": {"crowding": 0.5},
    "twice the lead, less half the crowding": {"lead": 2, "crowding": 0.5},
    "lead over the next 5, less the crowding": {"rivals": 5, "crowding": 1},
    "mean vector subtracted": {"centring": 1},
    "half the mean vector subtracted": {"centring": 0.5},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--repeats", type=int, default=40)
    options = parser.parse_args()
    with duckdb.connect(options.store, read_only=True) as store:
        models = store.sql("select distinct model from embeddings order by model").fetchall()
        cells = {model: load(store, model, options.seconds) for (model,) in models}
    columns = [
        checks(cell, options.repeats)
        | {f"DIR, rival: {name}": f"{rival_dir(cell, **how):.1%}" for name, how in RIVALS.items()}
        for cell in cells.values()
    ]
    print("| |", " | ".join(cells), "|\n|---" + "|---" * len(cells) + "|")
    for name in columns[0]:
        print("|", name, "|", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
