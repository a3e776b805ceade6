"""One float32 product serves a cell, and gives what float64 gives for each figure on its own."""

import threading

import duckdb
import numpy as np
import pytest

from evalstore.analytics import arrays, threads
from evalstore.analytics.arrays import normalised
from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.leave_one_out import figures, sizes
from evalstore.analytics.open_set.leave_one_out.blocks import read_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell, lots
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.ladder import rungs
from evalstore.analytics.scoring import Vectors, best_candidates
from evalstore.schema import relations

COUNT = 120


def crowd(apart):
    """Voices in sets of four that are so far apart, with a few strangers and failed probes."""
    rng, numbers = np.random.default_rng(0), np.arange(COUNT)
    voice = rng.normal(size=(COUNT // 4, 16)).repeat(4, axis=0)
    voice += apart * rng.normal(size=voice.shape)
    speaker = numbers.repeat(3)
    unit = normalised(voice[speaker] + 0.7 * rng.normal(size=(len(speaker), 16)))
    unit[::50] = 0
    gallery = Vectors(normalised(voice), numbers)
    return Cell(Vectors(unit, speaker), gallery, numbers % 11 > 0, numbers)


@pytest.mark.parametrize("long_piece", [1, 4, 1000])
@pytest.mark.parametrize("apart", [0, 1e-8, 1])
def test_smaller_galleries_are_exact_where_float32_cannot_order_the_rivals(
    monkeypatch, apart, long_piece
):
    monkeypatch.setattr(sizes, "_LONG_PIECE", long_piece)
    monkeypatch.setattr(arrays, "_BLOCK_SCORES", 20_000)
    cell, wanted = crowd(apart), [3, 20, 50, 100]
    smaller = sizes.Smaller(cell, wanted, 5)
    read_blocks(smaller.cell, smaller.order, [smaller.read])

    lot, usable = lots(cell.keys, 5), cell.probes.usable()
    scores = (cell.probes.unit[usable, None] * cell.gallery.unit).sum(axis=2).round(12)
    # Unsigned numbers wrap round, as the ring does.
    after = lot[cell.gallery.speaker_no] - lot[cell.probes.speaker_no[usable], None] - np.uint64(1)
    ring = np.argsort(after, axis=1)
    for size in wanted:
        draws = min((cell.size - 1) // size, 16)
        stretches = ring[:, : draws * size].reshape(-1, draws, size)
        for found, rivals in zip(smaller.matches(size), (size - 1, size), strict=True):
            columns = stretches[..., :rivals]
            theirs = np.take_along_axis(scores[:, None], columns, axis=2)
            best = np.take_along_axis(columns, theirs.argmax(axis=2)[..., None], axis=2)[..., 0]
            second, first = np.moveaxis(np.sort(theirs)[..., -2:], 2, 0)
            for ours, expected in [
                (found.first_no, cell.gallery.speaker_no[best]),
                (found.first, first),
                (found.second, second),
            ]:
                np.testing.assert_allclose(ours.reshape(-1, draws)[usable], expected, 0, 2e-12)


def test_one_pass_gives_what_a_pass_for_each_figure_gives(monkeypatch):
    cell, passes = crowd(1), []

    def everything(found):
        curve, eer = found.eer()
        rows = found.points([0.05, 0.2], rungs(cell.size))
        return [*rows, *found.cmc(), {"eer": eer.value}, dict(enumerate(curve.false_match))]

    expected = everything(Figures(cell, resamples=50))
    monkeypatch.setattr(pairs, "FLOAT64_PAIRS", 0)
    monkeypatch.setattr(pairs, "measure", None)
    monkeypatch.setattr(figures, "read_blocks", lambda *given: passes.append(read_blocks(*given)))
    shared = Figures(cell, resamples=50)
    shared.score(rungs(cell.size), for_eer=True)
    assert everything(shared) == [pytest.approx(row, abs=1e-9) for row in expected]
    assert len(passes) == 1


def test_a_promised_point_has_the_interval_of_its_threshold():
    cell = crowd(1)
    rows = Figures(cell, resamples=200).points([0.1, 0.2], [20], ["strict"])
    promised = [row for row in rows if row["promised"] and row["gallery_size"] == 20]
    assert len(promised) == 2
    for row in promised:
        alone = Figures(cell, 20, 200).at_threshold(row["threshold"], "strict")
        for name in ("dir", "dir_low", "dir_high"):
            assert row[name] == pytest.approx(alone[name], abs=1e-6)


def test_candidates_reach_as_deep_as_a_split_with_few_enrolled_needs():
    rng = np.random.default_rng(0)
    probes = normalised(rng.normal(size=(40, 8)))
    gallery = Vectors(normalised(rng.normal(size=(200, 8))), np.arange(200))
    enrolled = np.ones((len(gallery.unit), 2), bool)
    enrolled[2:, 1] = False
    order = np.argsort(-probes @ gallery.unit.T, axis=1).tolist()
    expected = [row[: 1 + max(row.index(0), row.index(1))] for row in order]
    assert max(map(len, expected)) > 128
    assert best_candidates(probes, gallery, enrolled)[0].to_pylist() == expected


def test_rule_grid_picks_the_best_pair_where_low_scores_have_wide_leads():
    con = duckdb.connect()
    con.execute("""
        select setseed(0.5);
        create table open_set_settings as select '' as run, 0.02 as target_far;
        create table development_scores as
        with probes as (
            select split, i < 200 as known, random() as score, random() + 0.3 * known::int as lead
            from range(8) as _ (split), range(400) as __ (i)
        )
        select
            '' as run, '' as model, 2 as seconds, 1 as n_enroll, split, 200 as known_probes,
            list({'score': score, 'lead': lead}) filter (known) as correct_probes,
            list({'score': score, 'lead': lead} order by score desc) filter (not known) as unknown,
            list(lead order by lead) as leads
        from probes
        group by split
    """)
    for view in ("rule_grid", "grid_rule", "threshold_sweep"):
        con.execute(relations.code()[view].statement(view, temporary=True))
    best = con.execute(
        "select distinct on (split) split, threshold, margin from threshold_sweep "
        "where far <= 0.02 order by split, dir desc, far, threshold, margin"
    ).fetchall()
    assert con.sql("select split, threshold, margin from grid_rule order by all").fetchall() == best


@pytest.mark.parametrize("count", [1, 2])
def test_work_goes_to_the_background_only_with_a_thread_to_spare(monkeypatch, count):
    monkeypatch.setattr(threads, "_threads", lambda: count)
    with threads.background() as pool:
        assert (pool.submit(threading.get_ident).result() == threading.get_ident()) == (count == 1)
        with pytest.raises(ZeroDivisionError):
            pool.submit(divmod, 1, 0).result()
