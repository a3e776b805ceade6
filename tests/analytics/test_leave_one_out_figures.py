"""The figures of leave-one-out against a restatement by brute force, which shares no code."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pytest
from calibration.leading import leaders
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evalstore import analytics
from evalstore.analytics.open_set.leave_one_out.cell import Cell, lots, weights
from evalstore.analytics.open_set.leave_one_out.comparisons import compare
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.groups import garbe_rows
from evalstore.analytics.open_set.leave_one_out.ladder import rungs, threshold_for
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.open_set.leave_one_out.thresholds import impostors_allowed
from evalstore.analytics.scoring import Vectors

RULES = ("combined", "strict")


def make(probes, speaker, centroids, enrolled=None, keys=None):
    count = len(centroids)
    return Cell(
        Vectors(np.asarray(probes, float), np.asarray(speaker)),
        Vectors(np.asarray(centroids, float), np.arange(count)),
        np.ones(count, bool) if enrolled is None else np.asarray(enrolled),
        np.random.default_rng(5).integers(2**63, size=count) if keys is None else np.asarray(keys),
    )


def voices(count, noise=0.8, each=6, seed=0, change=lambda voice: None):
    rng = np.random.default_rng(seed)
    voice, speaker = rng.normal(size=(count, 24)), np.arange(count).repeat(each)
    change(voice)
    scale = np.broadcast_to(noise, count)[speaker, None]
    probes = voice[speaker] + scale * rng.normal(size=(len(speaker), 24))
    probes, voice = (rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (probes, voice))
    return make(probes, speaker, voice)


@st.composite
def tied_cells(draw):
    """Small whole numbers: scores are exact, ties abound, and some rows are zero."""
    count = draw(st.integers(1, 8))
    row = st.lists(st.integers(-1, 2), min_size=2, max_size=2)
    speaker = draw(st.lists(st.integers(0, count - 1), min_size=1, max_size=25))
    return make(
        [draw(row) for _ in speaker],
        speaker,
        [draw(row) for _ in range(count)],
        [draw(st.integers(0, 4)) > 0 for _ in range(count)],
        draw(st.permutations(range(count))),
    )


def scores_of(cell, probe):
    """Speakers and their scores, the best first."""
    vector = cell.probes.unit[probe]
    members = zip(cell.gallery.speaker_no.tolist(), cell.gallery.unit, strict=True)
    found = [(number, math.fsum(vector * unit)) for number, unit in members if vector.any()]
    return sorted(found, key=lambda pair: (-pair[1], cell.keys[pair[0]]))


def decide(found, rule):
    if rule == "strict" or len(found) == 1:
        return found[0][1]
    return found[0][1] + (found[0][1] - found[1][1])


def restate(cell, rule, galleries=lambda speaker, others: [(others, others)]):
    """Known searches as (speaker, value, right), and strangers' as (speaker, value, match)."""
    known, strangers = [], []
    for probe, speaker in enumerate(cell.probes.speaker_no.tolist()):
        scores = scores_of(cell, probe)
        for rivals, members in galleries(speaker, set(cell.gallery.speaker_no) - {speaker}):
            if found := [pair for pair in scores if pair[0] in members]:
                strangers.append((speaker, decide(found, rule), found[0][0]))
            found = [pair for pair in scores if pair[0] in {*rivals, speaker}]
            if cell.enrolled[speaker] and found:
                winners = [number for number, score in found if score == found[0][1]]
                known.append((speaker, decide(found, rule), winners == [speaker]))
            elif cell.enrolled[speaker]:
                known.append((speaker, -math.inf, False))
    return known, strangers


def restated_point(known, strangers, target):
    values = sorted((value for _, value, _ in strangers), reverse=True)
    allowed = math.floor(round(target * (len(values) + 1), 9)) - 1
    bar = values[max(allowed, 0)] if values else math.inf
    passed = [right for _, value, right in known if value > bar]
    return {
        "threshold": math.nextafter(bar, math.inf),
        "too_few": allowed < 0,
        "dir": passed.count(True) / max(len(known), 1),
        "misidentification": passed.count(False) / max(len(known), 1),
        "far": sum(value > bar for value in values) / len(values) if values else None,
    }


def restated_limit(strangers, threshold, speakers):
    accepted = [(one, other) for one, value, other in strangers if value >= threshold]
    by_speaker = sum(n**2 for n in Counter(s for pair in accepted for s in pair).values())
    by_pair = sum(n**2 for n in Counter(map(frozenset, accepted)).values())
    most = max(Counter(one for one, _, _ in strangers).values())
    variance = max(by_speaker - 4 * len(accepted) ** 2 / speakers - by_pair, by_pair) + most**2
    mean = len(accepted) + most
    return stats.gamma.ppf(0.95, mean**2 / variance, scale=variance / mean) / len(strangers)


def assert_matches(cell):
    found = Figures(cell).matches
    for probe, speaker in enumerate(cell.probes.speaker_no):
        scores = scores_of(cell, probe)
        own = dict(scores).get(speaker, -math.inf)
        others = [pair for pair in scores if pair[0] != speaker] + [(-1, -math.inf)] * 2
        assert (found.first_no[probe], found.second_no[probe]) == (others[0][0], others[1][0])
        assert [found.own[probe], found.first[probe], found.second[probe]] == pytest.approx(
            [own, others[0][1], others[1][1]], rel=1e-13, abs=1e-14
        )
        rank = sum(score >= own for _, score in scores) if own > -math.inf else 0
        assert found.rank[probe] == rank


@settings(deadline=None, max_examples=150)
@given(tied_cells(), st.sampled_from([0.01, 0.1, 0.3, 0.5]))
def test_ties_and_failures_agree_with_brute_force(cell, target):
    assert_matches(cell)
    for rule in RULES:
        point = Figures(cell, resamples=50).points([target], rules=[rule])[0]
        expected = restated_point(*restate(cell, rule), target)
        assert {name: point[name] for name in expected} == expected


@settings(deadline=None, max_examples=100)
@given(tied_cells(), st.integers(1, 10))
@pytest.mark.filterwarnings("error")
def test_every_figure_of_an_odd_cell_is_a_number_within_its_interval(cell, size):
    figures = Figures(cell, size, resamples=50)
    labels = {"odd": [str(speaker % 2) for speaker in cell.probes.speaker_no]}
    groups = figures.groups(0.3, labels)
    rows = [*figures.points([0.01, 0.3], rungs(cell.size)), figures.at_threshold(1), *groups]
    for row in rows:
        assert row["dir"] is None or 0 <= row["dir_low"] <= row["dir"] <= row["dir_high"] <= 1
        assert row["far"] is None or row["far"] <= row["far_high"] <= 1
    rows += [*figures.cmc(), *garbe_rows(groups), *compare(figures.estimates(0.3))]
    rows += [*figures.speaker_errors(0.3), *figures.pair_errors(0.3), *figures.look_alikes(0.3)]
    if found := figures.eer():
        assert 0 <= found[1].interval().low <= found[1].value <= found[1].interval().high <= 1
    for value in (value for row in rows for value in row.values()):
        assert type(value) in (str, int, float, bool, type(None))
        assert value == value


@pytest.mark.parametrize("scale", [1, 1000])
def test_scores_that_float32_cannot_tell_apart_are_ordered_in_float64(scale):
    rng = np.random.default_rng(0)
    centroids = rng.normal(size=40) + 1e-9 * rng.normal(size=(30, 40))
    assert_matches(make(scale * rng.normal(size=(60, 40)), np.arange(60) % 30, centroids))


@pytest.mark.parametrize("count", [0, 98, 99, 100, 999, 2899])
@pytest.mark.parametrize("target", [0.01, 0.07])
def test_the_allowance_is_the_macros(count, target):
    macro = Path(analytics.__file__).with_name("views") / "macros" / "impostors_allowed.sql"
    with duckdb.connect() as con:
        con.execute(macro.read_text("utf-8"))
        (expected,) = con.execute("select impostors_allowed(?, ?)", [count, target]).fetchone()
    assert impostors_allowed(count, target) == expected


@pytest.mark.parametrize("rule", RULES)
def test_limit_promise_and_mean_dir_agree_with_brute_force(rule):
    cell = voices(60)
    known, strangers = restate(cell, rule)
    point, promised = Figures(cell).points([0.1], rules=[rule])
    assert point["far_high"] == pytest.approx(
        restated_limit(strangers, point["threshold"] + 1e-12, 60)
    )
    bars = [value + 1e-12 for _, value, _ in strangers]
    lowest = min(bar for bar in bars if restated_limit(strangers, bar, 60) <= 0.1)
    assert promised["threshold"] == pytest.approx(lowest, abs=1e-9)
    assert promised["dir"] == sum(right and value > lowest for _, value, right in known) / 360
    dirs = [restated_point(known, strangers, far)["dir"] for far in np.geomspace(0.01, 0.1, 6)]
    assert Figures(cell).estimates(0.01, rule)["mean_dir"].value == pytest.approx(np.mean(dirs))


def test_the_speakers_that_a_promise_asks_for_are_just_enough():
    (point,) = Figures(voices(60)).points([0.01], rules=["combined"])
    assert point["more_speakers"] == 240
    for count, promises in ((299, False), (300, True)):
        assert Figures(voices(count)).points([0.01], rules=["combined"])[-1]["promised"] == promises


def test_a_target_that_the_strangers_cannot_carry_is_marked_and_has_no_lower_end():
    rows = Figures(voices(60)).points([0.001, 0.005, 0.02], rules=["combined"])
    marks = [(row["too_few"], row["supported"], row["dir_low"] > 0) for row in rows]
    assert marks == [(True, False, False), (False, False, False), (False, True, True)]


def test_each_resample_chooses_its_own_threshold():
    cell = voices(60)
    known, strangers = restate(cell, "combined")
    strangers.sort(key=lambda search: -search[1])
    expected = []
    for weight in weights(cell.keys, 40, 3).T.astype(float):
        passed = np.cumsum([weight[one] + weight[other] - 1 for one, _, other in strangers])
        bar = strangers[np.argmax(passed > max(0.01 * passed[-1] - 0.5, 0))][1]
        hits = sum(weight[one] for one, value, right in known if right and value > bar)
        expected.append(hits / sum(weight[one] for one, _, _ in known))
    found = Figures(cell, resamples=40, seed=3).estimates(0.01)["dir"]
    assert found.resampled == pytest.approx(expected, abs=1e-5)


def test_a_speakers_draws_do_not_depend_on_the_others():
    keys = np.array([7, 2**62, 11, 5])
    assert (weights(keys, 20, 1)[[3, 1]] == weights(keys[[3, 1]], 20, 1)).all()
    assert (lots(keys, 1)[[3, 1]] == lots(keys[[3, 1]], 1)).all()
    assert (weights(keys, 20, 1) != weights(keys, 20, 2)).all()
    assert (lots(keys, 1) != lots(keys, 2)).all()


def test_no_errors_give_the_exact_limit_with_speakers_as_the_unit():
    low, high = Estimate(1.0, np.ones(2000), 25, 250).interval()
    assert (low, high) == pytest.approx((1 - 0.137, 1), abs=1e-3)


@settings(deadline=None, max_examples=100)
@given(tied_cells(), st.integers(1, 7), st.sampled_from(RULES))
def test_smaller_galleries_agree_with_brute_force(cell, size, rule):
    lot = lots(cell.keys, 0).tolist()

    def galleries(speaker, others):
        if size >= cell.size:
            return [(others, others)]
        ring = sorted(others, key=lambda other: (lot[other] - lot[speaker]) % 2**64)
        starts = range(0, (cell.size - 1) // size * size, size)
        return [(ring[start : start + size - 1], ring[start : start + size]) for start in starts]

    point = Figures(cell, min(size, cell.size), 50, seed=0).points([0.3], rules=[rule])[0]
    expected = restated_point(*restate(cell, rule, galleries), 0.3)
    assert {name: point[name] for name in expected} == expected


def test_the_ladder_gives_a_threshold_for_any_size():
    figures = Figures(voices(200))
    rows = figures.points([0.05], rungs(200), ["combined"])
    ladder = {row["gallery_size"]: row["threshold"] for row in rows if not row["promised"]}
    assert [*ladder][:12] == [*range(1, 11), 15, 20]
    assert max(ladder) == 20_000
    assert all(row["extrapolated"] == (row["gallery_size"] > 200) for row in rows)
    for size in (12, 40, 125):
        far = Figures(figures.cell, size).at_threshold(threshold_for(ladder, size))["far"]
        assert far == pytest.approx(0.05, abs=0.01)
    for size in (333, 10**6):
        point = figures.points([0.05], [size], ["combined"])[-1]
        assert threshold_for(ladder, size) == pytest.approx(point["threshold"])
        assert point["supported"] == (size == 333)
    assert threshold_for({2: 0.9, 8: 0.7}, 4) == pytest.approx(0.8)
    assert threshold_for({2: 0.9, 8: 0.7}, 80) == 0.7


def test_a_quarter_of_the_gallery_predicts_the_whole():
    figures = Figures(voices(400, noise=1.0))
    check = figures.quarter_check(0.01)
    assert (check["quarter_size"], check["gallery_size"], check["within"]) == (100, 400, True)
    assert check["measured_dir"] == figures.points([0.01])[0]["dir"]
    assert 0 < check["dir_low"] < check["dir_high"] < check["dir_low"] + 0.35


def test_a_copy_leads_with_its_original_and_twenty_worse_models_do_not():
    noises = {"good": 0.8, "copy": 0.8} | {str(step): 1.2 + step / 100 for step in range(20)}
    systems = {
        name: Figures(voices(80, noise)).estimates(0.01)["mean_dir"]
        for name, noise in noises.items()
    }
    same, worse = compare(systems)[:2]
    assert (same["difference"], same["p_value"]) == (0, 1)
    assert same["low"] < 0 < same["high"]
    assert 0 < worse["low"] < worse["difference"] < worse["high"]
    assert (
        leaders("leading_group", systems) == leaders("given_standing", systems) == {"good", "copy"}
    )


def test_four_speakers_cannot_tell_models_apart():
    perfect, useless = Estimate(1.0, np.ones(100), 4, 40), Estimate(0.0, np.zeros(100), 4, 40)
    (row,) = compare({"perfect": perfect, "useless": useless})
    assert (row["p_value"], row["detectable_gap"]) == (0.125, None)


def test_groups_agree_with_brute_force_and_the_odd_ones_are_named():
    def crowd(voice):
        voice[1::4] = 0.7 * voice[1::4] + 0.8

    cell = voices(400, np.tile([1.4, 0.6, 0.8, 0.8], 100), each=3, change=crowd)
    label = [None if speaker == 0 else "abcd"[speaker % 4] for speaker in cell.probes.speaker_no]
    rows = Figures(cell).groups(0.05, {"kind": label}, "strict")
    known, strangers = restate(cell, "strict")
    bar = restated_point(known, strangers, 0.05)["threshold"] + 1e-12
    for code, row in enumerate(rows):
        hits = [right and value > bar for one, value, right in known if one and one % 4 == code]
        passed = [value > bar for one, value, _ in strangers if one and one % 4 == code]
        assert (row["dir"], row["far"]) == pytest.approx((np.mean(hits), np.mean(passed)))
    assert [row["value"] for row in rows if row["weakest"]] == ["a"]
    assert [row["value"] for row in rows if row["far_exceeds"]] == ["b"]


def test_of_two_equally_weak_groups_neither_is_the_weakest():
    cell = voices(200, np.tile([1.4, 1.4, 0.6, 0.6], 50))
    rows = Figures(cell).groups(0.01, {"kind": ["abcd"[one % 4] for one in cell.probes.speaker_no]})
    assert [row["value"] for row in rows if row["below_rest"]] == ["a", "b"]
    assert not any(row["weakest"] for row in rows)


def test_garbe_by_hand():
    # One group has every false accept: Gini 1. Misses: 3/2 * 0.8 / (2 * 9 * 0.2) = 1/3.
    rates = [(0.0, 0.9), (0.0, 0.8), (0.03, 0.7), (0.5, None)]
    (row,) = garbe_rows([{"dimension": "kind", "far": far, "dir": hit} for far, hit in rates])
    assert [row["gini_far"], row["gini_miss"], row["garbe"]] == pytest.approx([1, 1 / 3, 2 / 3])


def test_twins_are_named_with_the_dir_that_one_person_would_give():
    def twins(voice):
        voice[9] = voice[4] + 0.05 * voice[9]

    cell = voices(80, change=twins)
    figures = Figures(cell)
    known, strangers = restate(cell, "combined")
    bar = restated_point(known, strangers, 0.02)["threshold"] + 1e-12
    errors = figures.speaker_errors(0.02)
    missed = Counter(one for one, value, right in known if not (right and value > bar))
    matched = Counter(other for _, value, other in strangers if value > bar)
    for kind, counts in (("missed", missed), ("matched", matched)):
        shares = {row["speaker_no"]: row["share"] for row in errors if row["kind"] == kind}
        assert shares == {speaker: count / counts.total() for speaker, count in counts.items()}
    pair, alike = figures.pair_errors(0.02)[0], figures.look_alikes(0.02)[0]
    assert (
        (pair["speaker_no"], pair["other_no"]) == (alike["speaker_no"], alike["other_no"]) == (4, 9)
    )

    def apart(speaker, others):
        return [(others - {4, 9},) * 2 if speaker in (4, 9) else (others, others)]

    assert alike["dir_if_one"] == restated_point(*restate(cell, "combined", apart), 0.02)["dir"]
    assert alike["dir_if_one"] > figures.points([0.02])[0]["dir"] + 0.1


def test_ranks_and_eer_agree_with_brute_force():
    cell = voices(30, noise=1.8)
    cell.probes.unit[0] = 0
    figures = Figures(cell)
    scores = cell.probes.unit[1:] @ cell.gallery.unit.T
    own = cell.probes.speaker_no[1:, None] == np.arange(30)
    ranks = (scores >= scores[own][:, None]).sum(axis=1)
    for row in figures.cmc():
        assert row["low"] < row["rate"] == (ranks <= row["rank"]).sum() / 180 <= row["high"]
    worst = [max((scores[own] < bar).mean(), (scores[~own] >= bar).mean()) for bar in scores.flat]
    eer = figures.eer()[1]
    assert eer.value == pytest.approx(min(worst), abs=1 / 179)
    assert np.median(eer.resampled) == pytest.approx(eer.value, abs=0.01)


def test_a_given_threshold_on_some_probes_is_that_of_a_cell_with_only_those():
    cell = voices(50)
    chosen = np.arange(300) % 3 == 0
    part = replace(cell, probes=cell.probes.where(chosen))
    assert Figures(cell).at_threshold(0.7, probes=chosen) == Figures(part).at_threshold(0.7)
