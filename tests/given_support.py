"""A generated protocol in VoxBlink2's form, with vectors and imported results."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import restated_given


def save(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


@dataclass
class Lists:
    folder: Path
    gallery: dict
    probes: dict
    vectors: dict

    @property
    def files(self):
        return {"gallery": self.folder / "gallery", "probe_list": self.folder / "probe"}

    def scores(self, model, raw=True):
        return restated_given.scores_of(self.vectors[model], self.gallery, self.probes, raw)

    def ingest(self, store, *models):
        for model in models or self.vectors:
            np.savez(self.folder / f"{model}.npz", **self.vectors[model])
            file = self.folder / f"{model}.npz"
            store.ingest(file, as_="embeddings", corpus="people", skip_bad=True)

    def results(self, model, name, depth=1):
        """What another system would submit, if it had this model's scores."""
        lines = [
            f"{probe},{speaker},{own[speaker]!r}"
            for probe, own in self.scores(model).items()
            for speaker in sorted(own, key=own.get, reverse=True)[:depth]
        ]
        return save(self.folder / f"{name}.csv", lines)


def write(folder, enrolled=30, strangers=40, noises=(("good", 0.7), ("poor", 1.3)), seed=0):
    """All strangers have the label that follows the gallery's last. Vectors differ in length."""
    rng, gallery, probes, voice_of = np.random.default_rng(seed), {}, {}, {}
    folder.mkdir(exist_ok=True)
    for number in range(enrolled + strangers):
        voice = rng.standard_normal(12)
        own = [f"person{number:03}/a/{n}.wav" for n in range(1 + number % 3) if number < enrolled]
        tests = [f"person{number:03}/b/{n}.wav" for n in range(2 + number % 4) if number != 1]
        gallery |= dict.fromkeys(own, str(number))
        probes |= dict.fromkeys(tests, str(min(number, enrolled)))
        voice_of |= dict.fromkeys(own + tests, voice)
    vectors = {
        model: {
            key: np.float32(rng.lognormal(0, 0.5) * (voice + noise * rng.standard_normal(12)))
            for key, voice in voice_of.items()
        }
        for model, noise in noises
    }
    for name, labels in (("gallery", gallery), ("probe", probes)):
        save(folder / name, map(" ".join, labels.items()))
    return Lists(folder, gallery, probes, vectors)


def rows(store, sql):
    return store.sql(sql).to_pylist()


def values(store, sql):
    return [value for row in rows(store, sql) for value in row.values()]
