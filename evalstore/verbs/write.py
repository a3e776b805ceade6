"""Writing corpora, windows, trials, scores and vectors out for other tools."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.outputs.files import check_name, protect_inputs
from evalstore.options import File, listed
from evalstore.verbs import Verbs


class WriteVerbs(Verbs):
    def write_manifest(self, output: File, *, corpus: str | None = None) -> int:
        """Write a corpus with its corrections as CSV or Parquet. Returns its rows."""
        from evalstore.etl.corpora.writing import stored_segments, write_manifest

        protect_inputs(self.db, output)
        with self.db.read() as con:
            segments = stored_segments(con, corpus)
        return write_manifest(self.db, Path(output).expanduser(), segments)

    def write_windows(
        self,
        output: File,
        *,
        audio: File | None = None,
        corpus: str | Sequence[str] | None = None,
        seconds: float | str | Iterable[float | str] | None = None,
        enroll: int | None = None,
        probes: int | None = None,
        trials: str | None = None,
        condition: str | Iterable[str] = (),
    ) -> int:
        """List windows as CSV, JSON or Parquet, for outside code to embed. Returns how many.

        The options choose them as for ``embed``, except that stored plans are taken as they are.
        ``audio`` is a folder for the samples that a model gets. ``ingest`` takes the vectors back.
        """
        from evalstore.etl.conditions.recipes import parse_all
        from evalstore.etl.lengths import parse_seconds
        from evalstore.workflows.choosing import Choice
        from evalstore.workflows.windows import write_windows

        protect_inputs(self.db, output)
        check_name(audio or "")
        lengths = None if seconds is None else parse_seconds(seconds)
        conditions = parse_all(listed(condition))
        choice = Choice(
            listed(corpus), lengths, enroll, probes, trials, conditions, keep_plans=True
        )
        folder = None if audio is None else Path(audio).expanduser()
        return write_windows(self.db, choice, Path(output).expanduser(), folder)

    def write_trials(
        self, name: str, output: File, *, format: str | None = None, enrolments: File | None = None
    ) -> int:
        """Write a trial list as kaldi or voxceleb text, CSV or Parquet. Returns its rows."""
        from evalstore.etl.outputs import exchange
        from evalstore.etl.trials import writing
        from evalstore.etl.trials.lists import choose_list

        protect_inputs(self.db, output, enrolments)
        with self.db.read() as con:
            writing.refuse_departed(con, choose_list(con, name))
            rows = writing.stored_trials(con, name)
            enrolled = writing.stored_enrolments(con, name)
        if enrolled and enrolments is None:
            raise EvalstoreError(
                f"{name} enrols on several utterances. Name a file for them with --enrolments."
            )
        beside = {} if enrolments is None else {Path(enrolments): enrolled}
        return exchange.write_pairs(self.db, Path(output), rows, "trials", format, beside)

    def write_scores(
        self,
        system: str,
        output: File,
        *,
        trials: str | None = None,
        run: str | None = None,
        format: str | None = None,
    ) -> int:
        """Write a system's scores as kaldi, voxsrc or wespeaker text, CSV or Parquet."""
        from evalstore.etl.outputs import exchange
        from evalstore.etl.trials.writing import stored_scores

        protect_inputs(self.db, output)
        with self.db.read() as con:
            rows = stored_scores(con, system, trials, run)
        return exchange.write_pairs(self.db, Path(output), rows, "scores", format, {})

    def write_embeddings(
        self,
        model: str,
        output: File,
        *,
        corpus: str | None = None,
        seconds: float | str | None = None,
        conditions: bool = False,
        scp: File | None = None,
        utt2spk: File | None = None,
    ) -> int:
        """Write a model's vectors as ark, npz or Parquet. Returns how many.

        ``conditions`` adds those of degraded windows. ``ingest`` takes all back to their windows.
        """
        from evalstore.etl.lengths import parse_seconds
        from evalstore.etl.outputs import exchange
        from evalstore.etl.vectors.writing import chosen_vectors, set_aside

        protect_inputs(self.db, output, scp, utt2spk)
        length = None if seconds is None else parse_seconds([seconds])[0]
        index, speakers = (None if file is None else Path(file) for file in (scp, utt2spk))
        exchange.check_vector_file(Path(output), index)
        with ExitStack() as stack:
            with self.db.read() as con:
                labels = chosen_vectors(con, model, corpus, length, conditions=conditions)
                vectors = stack.enter_context(set_aside(con, model, labels))
            return exchange.write_matrix(self.db, Path(output), vectors, index, speakers)
