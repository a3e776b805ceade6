"""One warm identify against a large gallery, beside the model's own forward pass.

python benchmarks/identify.py ge2e [--speakers 10000] [--seconds 2]

The gallery is one synthetic voice and generated vectors, and the rule a run's on generated ones.
"""

import argparse
import tempfile
from pathlib import Path

import generated
import numpy as np
import soundfile
from timing import hardware, interleaved

from evalstore import Store
from evalstore.embed import serving
from evalstore.etl import voices

ROUNDS = 200

OTHERS = """
insert into enrolments by name
select
    'default' as gallery, $model as model, 'p' || person as speaker, '' as clip, 1 as clip_no,
    place, 0 as start_s, '' as samples_sha256,
    list_transform(range($dim), lambda i: hash(person, place, i) / 2 ** 63 - 1) as vector
from range(1, $speakers) as people (person), range(1, 5) as places (place)
"""


def build(folder, spec, speakers, seconds):
    """A store with a run and a gallery of the model, the model, and a clip."""
    voices.write_corpus(folder / "voices", speakers=1)
    enrolment, probe = sorted((folder / "voices").rglob("*.flac"), reverse=True)
    store, model = Store(folder / "store.duckdb"), serving.load(spec, {}, None)
    store.enroll("somebody", enrolment, model=spec, seconds=seconds)
    # Enough impostor scores to choose a threshold for the whole gallery.
    tested = max(60, round(7 * speakers**0.5))
    generated.fill(store, tested, {model.name: 1.0}, dim=model.dim, seconds=(seconds,))
    with store.db.write() as con:
        con.execute("update models set fingerprint = ?", [model.fingerprint])
        con.execute(OTHERS, {"model": model.name, "dim": model.dim, "speakers": speakers})
    store.evaluate_open_set("run", protocol="holdout", splits=1, enroll=4)
    return store, model, probe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--speakers", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=2.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        store, model, probe = build(Path(name), options.model, options.speakers, options.seconds)
        samples, rate = soundfile.read(probe, round(options.seconds * voices.RATE), dtype="float32")
        file = Path(name) / "clip.wav"
        soundfile.write(file, samples, rate)
        [answer] = store.identify(file, run="run").to_pylist()
        assert answer["match"] == "somebody", answer
        seconds = interleaved(
            {
                "forward pass": lambda: model.encoder.embed(np.array([samples])),
                "identify, samples": lambda: store.identify((samples, rate), run="run"),
                "identify, WAV file": lambda: store.identify(file, run="run"),
            },
            ROUNDS,
        )
    print(f"{model.name} on {model.encoder.device}, {options.seconds:g} s, ", end="")
    print(f"{options.speakers:,} speakers; {hardware()}")
    for label, value in seconds.items():
        print(f"{label:<20}{1e3 * value:8.2f} ms{value / seconds['forward pass']:8.2f}x")


if __name__ == "__main__":
    main()
