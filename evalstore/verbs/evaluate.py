"""Making runs, the trial lists that some of them take, and counting the speakers that they need."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

from evalstore.analytics.kinds import settings_of
from evalstore.analytics.open_set.given.settings import store_files
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.settings import REQUIRED
from evalstore.errors import EvalstoreError
from evalstore.etl.names import check_name
from evalstore.options import SEED, Names, at_least, listed, parse_rate
from evalstore.progress import log
from evalstore.reports.report import Report
from evalstore.schema import files, names
from evalstore.schema.connections import memory_connection
from evalstore.schema.database import Database
from evalstore.schema.rows import column
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.etl.trials.lists import TrialSummary


Method = TypeVar("Method", bound=Callable[..., str])


def _takes_options_of(kind: str) -> Callable[[Method], Method]:
    """Have help() and notebooks list a kind's options in the place of ``**options``."""

    def sign(method: Method) -> Method:
        signature, keyword = inspect.signature(method), inspect.Parameter.KEYWORD_ONLY
        options = [
            inspect.Parameter(
                name, keyword, default=signature.empty if default is REQUIRED else default
            )
            for name, (_, default, _) in settings_of(kind).options().items()
        ]
        own = list(signature.parameters.values())[:-1]
        method.__signature__ = signature.replace(parameters=own + options)  # type: ignore[attr-defined]
        return method

    return sign


def _on_given_lists(db: Database, asked: Protocol, name: str | None) -> str:
    from evalstore.analytics import runs

    stored = store_files(db, asked)
    run = runs.make(db, stored, name)
    if not asked.trials:
        log.info("The lists are stored. From now on, --trials %s names them.", stored.trials)
    return run


class EvaluateVerbs(Verbs):
    def evaluate(self, kind: str, name: str | None = None, **options: Any) -> str:
        """Make a run with the options of ``evalstore evaluate KIND``, and return its name."""
        from evalstore.analytics import runs

        check_name(name)
        asked = settings_of(kind).from_options(options)
        if not isinstance(asked, Protocol) or not (asked.gallery or asked.trials):
            return runs.make(self.db, asked, name)
        if asked.gallery and asked.systems and not self.db.exists():
            # The run may be refused after its lists are stored, and must then leave no store.
            target = self.db.path.resolve()
            with files.scratch_folder(target) as folder:
                draft = Database(folder / "draft.duckdb")
                run = _on_given_lists(draft, asked, name)
                if files.move_in(draft.path, target):
                    return run
        return _on_given_lists(self.db, asked, name)

    @_takes_options_of("open-set")
    def evaluate_open_set(self, name: str | None = None, **options: Any) -> str:
        """Evaluate open-set identification on the stored vectors, and return the run's name.

        ``protocol`` is a preset or a TOML file, and every other option overrides its setting of
        that name. By default a run takes all corpora, models and lengths that are embedded.
        A ``backend`` other than the cosine is fitted on speakers outside the run.
        ``gallery`` and ``probe_list`` are the files of a published protocol, and ``results`` those
        of other systems' best matches on it.
        """
        return self.evaluate("open-set", name, **options)

    @_takes_options_of("verification")
    def evaluate_verification(self, name: str | None = None, **options: Any) -> str:
        """Evaluate a trial list's imported scores and stored models, and return the run's name.

        Each model is scored with each of ``backends``: cosine, plda, s-norm or as-norm. Those are
        fitted on speakers outside the trials, from the ``train`` corpora or else from all.
        ``calibrate`` and ``fuse`` are fitted on the ``development`` list, or else by speaker folds.
        """
        return self.evaluate("verification", name, **options)

    @_takes_options_of("diarization")
    def evaluate_diarization(self, name: str | None = None, **options: Any) -> str:
        """Score each ``system``'s turns against a ``reference``, and return the run's name.

        ``collar`` is the seconds left out on each side of every reference boundary.
        """
        return self.evaluate("diarization", name, **options)

    def power(
        self, run: str | None = None, *, far: float | str = 0.01, gap: float | str = 0.02
    ) -> Report:
        """How many speakers it takes to promise a FAR and, given a run, to detect a gap in DIR.

        The gap depends on how much speakers vary between models, which the run has measured.
        With no run, the answer is for leave-one-out.
        """
        from evalstore.reports.render import render_needs

        rates = {"far": parse_rate(far, "far"), "gap": parse_rate(gap, "gap")}
        with memory_connection() if run is None else self.db.read() as con:
            if run is not None:
                names.require(con, "run", [run])
                if column(con, "from given_runs where run = $run", run=run):
                    raise EvalstoreError(
                        f"Run {run} is of given lists, whose speakers are fixed. Its report has "
                        "the gap that it can detect. Name another run, or none."
                    )
            return render_needs(con, run, **rates)

    def trials(
        self,
        name: str,
        *,
        corpus: str | None = None,
        where: str | None = None,
        targets: int = 50,
        impostors: int = 200,
        same: Names = None,
        same_session: bool = False,
        seed: int = SEED,
    ) -> TrialSummary:
        """Generate a trial list, with up to that many targets and impostors for each speaker.

        Targets pair different sessions. Impostors share each label in ``same``, such as gender.
        """
        from evalstore.analytics.filters import segment_filter
        from evalstore.etl.trials.generate import Design, generate
        from evalstore.etl.trials.lists import store_trials

        check_name(name)
        at_least(1, targets=targets, impostors=impostors)
        at_least(0, seed=seed)
        design = Design(targets, impostors, [s.lower() for s in listed(same)], same_session, seed)
        with self.db.write() as con:
            known = names.require(con, "corpus", [corpus])
            if corpus is None and len(known) != 1:
                raise EvalstoreError(f"Name a corpus with --corpus: {', '.join(known) or 'none'}.")
            corpus = corpus or known[0]
            made = generate(con, corpus, segment_filter(con, where), design)
            options = {**asdict(design), "where": where}.items()
            how = ", ".join(f"{key} {value}" for key, value in options if value or key == "seed")
            return store_trials(con, name, made, f"generated from {corpus} with {how}", corpus)
