"""Names for a recording's clusters, from a gallery under a run's rule."""

import hashlib
import re
from collections import Counter
from dataclasses import replace

import numpy as np

from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.matching import matcher
from evalstore.embed import serving
from evalstore.embed.encoder import Floats, Plugin
from evalstore.embed.model import Model
from evalstore.errors import EvalstoreError
from evalstore.etl.audio import read_spans
from evalstore.etl.clips import cut
from evalstore.etl.diarization.files import one_word
from evalstore.etl.diarization.turns import Turns
from evalstore.progress import log
from evalstore.schema.database import Database
from evalstore.schema.rows import Row
from evalstore.workflows.diarizers import Audio, Backend

_PROBES = 15
_WHOLE_S = 10.0  # The longest probe where the rule is for whole segments.


class Namer:
    """A cluster takes the name that the rule gives to more than half of its probes.

    The rule was chosen for single windows. A cluster's mean vector scores higher than its windows
    do, for strangers too, so the threshold would not hold for it. A majority is wrong at most
    twice as often as one probe is.
    """

    def __init__(self, db: Database, choice: Choice) -> None:
        with db.read() as con:
            self._matcher = found = matcher(con, choice)
        self.gallery, centroids = found.centroids.gallery, found.centroids
        written = Counter(map(one_word, centroids.names))
        for word in (w for w, n in written.items() if n > 1 or re.fullmatch(r"unknown\d+", w)):
            raise EvalstoreError(
                f"In RTTM, {word} of gallery {self.gallery['gallery']!r} could not be told from "
                "another speaker. Enrol that person under another name."
            )
        for note in found.rule.notes:
            log.warning("%s", note)
        people = repr(centroids.names).encode() + centroids.factors.astype(np.float16).tobytes()
        self._settings: Row = {
            "gallery": self.gallery["gallery"],
            "gallery_digest": hashlib.sha256(people).hexdigest(),
            "rule": f"{found.rule.rule} of run {found.rule.run}"
            + f" with {found.rule.backend}" * (found.rule.backend != "cosine")
            + " (out of date)" * bool(found.rule.out_of_date),
            "rule_threshold": found.rule.threshold,
        }

    def after(self, backend: Backend, request: str | Plugin | None, device: str | None) -> Backend:
        """The back end with names. Its own model need not be the gallery's."""
        if backend.model and serving.is_that_of(self.gallery, backend.model):
            model = backend.model
        else:
            model = serving.load_for(self.gallery, None if backend.model else request, device)
        return replace(
            backend,
            name=f"{backend.name}-named",
            settings=backend.settings | self._settings,
            run=lambda audio, count: self._named(model, audio, backend.run(audio, count)),
        )

    def _named(self, model: Model, audio: Audio, turns: Turns) -> Turns:
        """Clusters with one name become one speaker. The others are unknown1 and so on."""
        names: dict[str, str] = {}
        strangers = 0
        probes = self._probes(model, audio, turns)
        for label in dict.fromkeys(label for label, _, _ in turns):
            windows = probes.get(label, [])
            matches = self._matcher.identify(serving.vectors(model, windows))
            votes = Counter(match.speaker for match in matches if match.speaker is not None)
            [(name, count)] = votes.most_common(1) or [("", 0)]
            verdict = f"{count} of {len(windows)} probes agree"
            if 2 * count <= len(windows):
                strangers += 1
                name = f"unknown{strangers}"
                verdict = f"at most {verdict} on a name" if windows else "too little speech to try"
            log.info("%s: %s (%s).", audio.file_id, name, verdict)
            names[label] = name
        return Turns.of((names[label], start, end) for label, start, end in turns).merged(0)

    def _probes(self, model: Model, audio: Audio, turns: Turns) -> dict[str, list[Floats]]:
        """Windows from all over each cluster's speech, where nobody else is heard."""
        seconds, rate = self._matcher.rule.seconds, model.encoder.rate
        length = seconds or _WHOLE_S
        pieces: dict[str, list[tuple[float, float, str]]] = {}
        for label, start, end in turns.alone():
            starts = np.arange(start, end - 0.01, length).tolist()
            pieces.setdefault(label, []).extend((at, min(length, end - at), label) for at in starts)
        chosen = sorted(
            piece
            for own in pieces.values()
            for piece in own[:: max(1, int(sum(p[1] for p in own) / (_PROBES * length)))]
        )
        heard: dict[str, list[Floats]] = {}
        spans = [(at, span) for at, span, _ in chosen]
        for (*_, label), samples in zip(chosen, read_spans(audio.path, spans, rate), strict=True):
            heard.setdefault(label, []).append(samples)
        probes = {}
        for label, parts in heard.items():
            # Joined, so that somebody who only ever says a few words still fills a window.
            clips = [np.concatenate(parts)] if seconds else parts
            cuts = (cut((clip, rate), 1, seconds, rate, 2 * _PROBES) for clip in clips)
            probes[label] = [samples for each in cuts for _, samples in each.windows]
        return probes
