"""Enrolling people, and naming them by the rule that a run chose."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalstore.options import File
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa

    from evalstore.embed import Plugin
    from evalstore.etl.clips import Audio
    from evalstore.workflows.loaded import Loaded


class GalleryVerbs(Verbs):
    def enroll(
        self,
        name: str,
        *audio: Audio,
        model: str | Plugin | None = None,
        seconds: float | str | None = None,
        run: str | None = None,
        gallery: str | None = None,
        replace: bool = False,
        device: str | None = None,
    ) -> pa.Table:
        """Add clips of one person to a gallery. A clip is a file or ``(samples, rate)``.

        A folder stands for its audio files. The first enrolment fixes the gallery's ``model`` and
        ``seconds``, which default to the enrolment length of ``run``, or of the store's runs.
        ``replace`` forgets the person's earlier clips. Returns a row per clip: the ``windows`` that
        it added, whether it ``disagrees`` with the person's others, and why it was ``skipped``.
        It is an error if no clip is usable.
        """
        from evalstore.workflows.galleries import enroll

        return enroll(
            self._loaded,
            name,
            audio,
            model=model,
            seconds=seconds,
            run=run,
            gallery=gallery,
            replace=replace,
            device=device,
        )

    def unenroll(self, name: str, *, gallery: str | None = None) -> None:
        """Remove one person from a gallery. The file is rewritten, so none of their bytes stay."""
        from evalstore.workflows.galleries import unenroll

        unenroll(self._loaded, name, gallery)

    def identify(
        self,
        *audio: Audio,
        run: str | None = None,
        rule: str | None = None,
        backend: str | None = None,
        far: float | str | None = None,
        promised: bool | None = None,
        threshold: float | None = None,
        margin: float | None = None,
        gallery: str | None = None,
        model: str | Plugin | None = None,
        seconds: float | str | None = None,
        device: str | None = None,
    ) -> pa.Table:
        """Who speaks in each clip: a row with ``speaker``, which is null for unknown.

        The ``rule`` is that of ``run``, by default the newest current one that fits the gallery, or
        else your own ``threshold``. ``backend`` is another of the run's back ends, and ``far``
        another of its targets. ``promised`` takes the threshold whose upper limit is within the
        target, and by default follows the run's verdict. ``seconds`` is the length of probes. The
        model and the centroids stay loaded for later calls, until the store's file changes.
        """
        from evalstore.analytics.galleries.choice import Choice
        from evalstore.workflows.galleries import answer

        choice = Choice(
            gallery=gallery,
            seconds=seconds,
            run=run,
            rule=rule,
            backend=backend,
            far=far,
            promised=promised,
            threshold=threshold,
            margin=margin,
        )
        return answer(self._loaded, audio, choice, model=model, device=device)

    def verify(
        self,
        name: str,
        *audio: Audio,
        run: str | None = None,
        rule: str | None = None,
        backend: str | None = None,
        system: str | None = None,
        far: float | str | None = None,
        promised: bool | None = None,
        threshold: float | None = None,
        margin: float | None = None,
        gallery: str | None = None,
        model: str | Plugin | None = None,
        seconds: float | str | None = None,
        device: str | None = None,
    ) -> pa.Table:
        """Whether each clip is that person. As ``identify``, but the score is theirs.

        A verification run judges that score alone, by the threshold of a ``system``: by default
        the one with the lowest EER that the gallery can serve. ``llr`` is then the calibrated
        log-likelihood ratio, if the run has one. A fusion takes a ``gallery`` for each model, as
        "a,b". With no ``run``, the newest current verification run that fits decides, or else the
        run of ``identify``: a leave-one-out run by its threshold for a gallery of one.
        """
        from evalstore.analytics.galleries.choice import Choice
        from evalstore.workflows.galleries import answer, person

        choice = Choice(
            gallery=gallery,
            seconds=seconds,
            run=run,
            rule=rule,
            backend=backend,
            system=system,
            far=far,
            promised=promised,
            threshold=threshold,
            margin=margin,
            verifying=True,
        )
        return answer(self._loaded, audio, choice, model=model, device=device, claimed=person(name))

    def rule(
        self,
        run: str | None = None,
        *,
        rule: str | None = None,
        backend: str | None = None,
        system: str | None = None,
        far: float | str | None = None,
        promised: bool | None = None,
        gallery: str | None = None,
        gallery_size: int | None = None,
        model: str | None = None,
        seconds: float | str | None = None,
        enroll: int | None = None,
        output: File | None = None,
    ) -> dict[str, Any]:
        """A run's rule with all that another service needs to apply it, ready for JSON.

        It is that for a ``gallery`` of the store, or for one of ``gallery_size`` speakers with
        ``enroll`` windows each. Both default to the run's own. ``output`` gets the JSON.
        ``threshold`` is a number only where it is for the bare cosine, and otherwise as in
        ``{"score_plus_lead": number}``. The cohort of S-norm and AS-norm is people's voices.
        """
        from evalstore.analytics.galleries.choice import Choice
        from evalstore.analytics.galleries.service import rule_for_service
        from evalstore.etl.outputs.files import protect_inputs, replacing
        from evalstore.workflows.galleries import rule_text

        choice = Choice(
            gallery=gallery,
            seconds=seconds,
            run=run,
            rule=rule,
            backend=backend,
            system=system,
            far=far,
            promised=promised,
        )
        with self.db.read() as con:
            found = rule_for_service(con, choice, gallery_size, model, enroll)
        if output is not None:
            protect_inputs(self.db, output)
            with replacing(Path(output), self.db) as out:
                out.write(f"{rule_text(found)}\n")
        return found

    @cached_property
    def _loaded(self) -> Loaded:
        from evalstore.workflows.loaded import Loaded

        return Loaded(self.db)
