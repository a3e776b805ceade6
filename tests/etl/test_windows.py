import random
from collections import Counter, defaultdict
from contextlib import contextmanager
from hashlib import sha256
from itertools import combinations, pairwise

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalstore import EvalstoreError
from evalstore.etl.lengths import WHOLE, describe, parse_seconds
from evalstore.etl.windows import Pool, plan_windows
from evalstore.schema.connections import memory_connection
from evalstore.schema.relations import code, tables
from evalstore.schema.rows import fetch, insert


def segment(speaker, recording, end_s, start_s=0.0, session=None, corpus="c"):
    return {
        "corpus": corpus,
        "speaker": speaker,
        "recording": recording,
        "path": f"/{recording}.wav",
        "session": session,
        "start_s": float(start_s),
        "end_s": float(end_s),
    }


def speakers(*durations, corpus="c"):
    return [segment(f"s{i}", f"{corpus}{i}", d, corpus=corpus) for i, d in enumerate(durations)]


@contextmanager
def holding(rows):
    with memory_connection() as con:
        con.use("memory", tables() | code())
        named = [row | {"name": f"row{i}"} for i, row in enumerate(rows)]
        insert(con, "segments", pa.Table.from_pylist(named))
        con.execute(
            "insert into corpora by name select distinct corpus, '' as source from segments"
        )
        yield con


def planned(con):
    return fetch(
        con,
        "select w.*, role, position from planned_windows p join windows w using (window_id) "
        "order by p.seconds, w.speaker, role, position",
    )


def places(rows, corpus="c", **options):
    with holding(rows) as con:
        plan_windows(con, [corpus], **options)
        keys = ("recording", "start_s", "seconds", "role", "position")
        return sorted(tuple(window[key] for key in keys) for window in planned(con))


spans = st.tuples(st.sampled_from("ab"), st.integers(0, 300), st.integers(1, 90))


@settings(max_examples=25)
@given(st.lists(spans, max_size=12), st.sampled_from([WHOLE, 0.7, 2.0]))
def test_windows_never_overlap_and_lie_in_their_segment(spans, seconds):
    rows = [segment("s", r, (start + size) / 10, start / 10) for r, start, size in spans * 2]
    rows += [segment("s", "y", 2), segment("s", "z", 2)]
    with holding(rows) as con:
        [room] = Pool(con, ["c"]).room(seconds)
        plan_windows(con, ["c"], [seconds], 1, int(room) - 1)
        windows = sorted(planned(con), key=lambda w: (w["recording"], w["start_s"]))
    assert len(windows) == room
    for a, b in pairwise(windows):
        assert (
            a["recording"] != b["recording"] or a["start_s"] + a["seconds"] <= b["start_s"] + 1e-9
        )
    for window in windows:
        row = rows[int(window["segment"].removeprefix("row"))]
        assert row["start_s"] <= window["start_s"] <= row["end_s"] - window["seconds"] + 1e-9


def test_sliding_segments_lose_no_audio():
    rows = [segment("s", "r", start + 3, start) for start in range(26)]
    assert sorted(place[1] for place in places(rows, seconds=[2])) == list(range(0, 28, 2))


def test_names_row_order_and_other_speakers_move_no_window():
    rows = [segment(s, f"{s}{i}", 11, session=f"day{i // 2}") for s in "ab" for i in range(8)]
    before = places(rows, seconds=[2])
    renamed = [
        row
        | {"corpus": "d", "speaker": row["speaker"].swapcase(), "path": "/elsewhere"}
        | {"session": str(9 - int(row["session"][-1]))}
        for row in rows
    ]
    random.Random(0).shuffle(renamed)
    assert places(renamed, "d", seconds=[2]) == before
    grown = places([*rows, segment("a", "a9", 500), segment("0", "new", 90)], seconds=[2])
    assert [p for p in grown if p[0][0] == "b"] == [p for p in before if p[0][0] == "b"]
    assert [p for p in grown if p[0][0] == "a"] != [p for p in before if p[0][0] == "a"]


def test_sessions_are_kept_apart_whenever_some_split_allows_it():
    rng = random.Random(1)
    sizes = {f"s{i}": rng.choices([1, 2, 3, 5, 9, 12], k=rng.randint(1, 6)) for i in range(200)}
    rows = [
        segment(speaker, f"{speaker}-{j}", 2 * size, session=str(j))
        for speaker, own in sizes.items()
        for j, size in enumerate(own)
    ]
    sessions = defaultdict(set)
    with holding(rows) as con:
        plan_windows(con, ["c"], [2], 4, 10)
        for window in planned(con):
            sessions[window["speaker"], window["role"]].add(window["session"])
    for speaker, own in sizes.items():
        enroll, probe = sessions[speaker, "enroll"], sessions[speaker, "probe"]
        assert bool(enroll) == (sum(own) > 4)
        fits = [
            n for n in range(1, 7) for s in combinations(own, n) if 4 <= sum(s) <= sum(own) - 10
        ]
        if sum(own) >= 14:
            assert enroll.isdisjoint(probe) == bool(fits)
        elif any(4 <= size < sum(own) for size in own):
            assert probe - enroll
        if 1 in fits:
            assert len(enroll) == 1


@pytest.mark.parametrize(
    ("durations", "counts"),
    [((28, 28, 4, 4), (4, 10)), ((28, 18, 4, 4), (4, 5)), ((8, 8, 8), (2, 2)), ((6, 2, 2), (1, 2))],
)
def test_default_counts_shrink_until_half_fill_them(durations, counts):
    with holding(speakers(*durations)) as con:
        plan = plan_windows(con, ["c"], [2])
    assert (plan.n_enroll, plan.n_probes) == counts
    assert bool(plan.notes) == (counts != (4, 10))


def test_counts_shrink_over_the_pool():
    with holding(speakers(12, 12) + speakers(28, 28, corpus="d")) as con:
        assert plan_windows(con, ["c"], [2]).n_probes == 2
        assert plan_windows(con, ["c", "d"], [2]).n_probes == 10
        assert fetch(con, "select distinct corpus from filled_plans") == [{"corpus": "d"}]
        assert Counter((w["corpus"], w["role"]) for w in planned(con)) == {
            ("c", "enroll"): 2 * 4,
            ("c", "probe"): 2 * 2,
            ("d", "enroll"): 2 * 4,
            ("d", "probe"): 2 * 10,
        }
        assert fetch(con, "select count(*) as n from windows where corpus = 'c'") == [{"n": 12}]


@pytest.mark.parametrize(("options", "most"), [({}, 10), ({"n_probes": 3}, 3)])
def test_every_speaker_with_a_window_is_planned(options, most):
    """Speaker s3 has room for three. So few can fill 4 + 10 that the counts shrink."""
    with holding(speakers(*range(1, 33, 2), 14, 14, 14)) as con:
        assert plan_windows(con, ["c"], [2], **options).n_probes < 10
        counts = Counter((window["speaker"], window["role"]) for window in planned(con))
    assert [counts[f"s{room}", "enroll"] for room in range(16)] == [0] * 5 + [4] * 11
    assert [counts[f"s{room}", "probe"] for room in range(16)] == [
        min(left, most) for left in (*range(5), *range(1, 12))
    ]


@pytest.mark.parametrize(
    ("sizes", "counts", "digest"),
    [
        ((1, 2, 3, 5, 9, 12), (4, 10), "630406fab76fc801"),
        ((1, 2, 3, 4), (4, 3), "3213ca94db05ccd9"),
    ],
)
def test_speakers_who_fill_the_plan_keep_the_windows_of_the_first_release(sizes, counts, digest):
    """The digests are of what 0.1.0 planned for these rows."""
    rows = [
        segment(f"s{i}", f"s{i}-{j}", 2 * sizes[(i + j * j) % len(sizes)], session=str(j))
        for i in range(60)
        for j in range(1 + i % 5)
    ]
    with holding(rows) as con:
        plan = plan_windows(con, ["c"], [2])
        sql = "select speaker, role, position, window_id from filled_plans order by all"
        filled = con.execute(sql).fetchall()
        assert len({window["speaker"] for window in planned(con)}) == 60 > plan.speakers[2]
    assert (plan.n_enroll, plan.n_probes) == counts
    assert sha256(repr(filled).encode()).hexdigest()[:16] == digest


def test_a_plan_of_only_those_who_fill_it_is_completed():
    with holding(speakers(28, 28, 28, 12, 2)) as con:
        plan_windows(con, ["c"], [2])
        whole = planned(con)
        con.execute("delete from planned_windows where speaker in ('s3', 's4')")
        plan_windows(con, ["c"])
        assert planned(con) == whole


def test_a_longer_length_needs_nine_in_ten_unless_it_is_planned():
    with holding(speakers(*[112] * 8, 56, 28)) as con:
        plan = plan_windows(con, ["c"])
        assert plan.speakers == {2: 10, 4: 9}
        assert "--seconds 2,4,8" in plan.notes[0]
        plan_windows(con, ["c"], [8])
        assert plan_windows(con, ["c"]).seconds == (2, 4, 8)


def test_planning_again_remembers_chosen_counts_and_writes_nothing(store):
    with store.db.write(create=True) as con:
        con.execute("insert into corpora (corpus, source) values ('c', '')")
        rows = [row | {"name": row["speaker"]} for row in speakers(70, 70)]
        insert(con, "segments", pa.Table.from_pylist(rows))
        plan_windows(con, ["c"])
        plan_windows(con, ["c"], [2], n_probes=20)
        before = planned(con)
    with store.db.read() as con:
        assert plan_windows(con, ["c"]).seconds == (2, 4)
        assert plan_windows(con, ["c"], [2]).n_probes == 20
        assert planned(con) == before


def test_whole_segments_are_windows():
    rows = [segment("s", f"r{i}", 1.25 + i, 0.25) for i in range(3)]
    assert [place[1:3] for place in places(rows, seconds=[WHOLE])] == [
        (0.25, 1),
        (0.25, 2),
        (0.25, 3),
    ]


def test_a_length_that_nobody_fills_is_refused_with_the_remedy():
    with holding(speakers(30, 30)) as con:
        with pytest.raises(EvalstoreError, match=r"8 s: the most that any has is 3.*--seconds"):
            plan_windows(con, ["c"], [2, 8])
        assert not planned(con)
        with pytest.raises(EvalstoreError, match="no corpus named 'x'"):
            plan_windows(con, ["x"])


def test_lengths_are_parsed():
    assert parse_seconds(["4", 2, " Whole", 2.0]) == [WHOLE, 2, 4]
    assert parse_seconds("1.5") == parse_seconds(1.5) == [1.5]
    assert parse_seconds([WHOLE]) == [WHOLE]


@pytest.mark.parametrize("value", ["0", -2, "nan", "inf", "2s", None, []])
def test_bad_lengths_are_refused(value):
    with pytest.raises(EvalstoreError, match="--seconds"):
        parse_seconds(value)


def clipped(n_speakers, *durations, name="s"):
    """Speakers who each have a clip of every duration."""
    return [
        segment(f"{name}{i}", f"{name}{i}-{j}", duration)
        for i in range(n_speakers)
        for j, duration in enumerate(durations)
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (clipped(8, *[1] * 14), {1: 8}),
        (clipped(8, *[1.5] * 3), {1.5: 8}),
        (clipped(8, *[0.7] * 5), {0.7: 8}),
        (clipped(2, *[0.99] * 5), {0.9: 2}),
        (clipped(8, *[0.3] * 5), {WHOLE: 8}),
        (clipped(8, *[1.9] * 3, *[0.8] * 11), {0.8: 8}),
        (clipped(8, 5), {1.6: 8}),
        (clipped(30, *[1] * 14) + clipped(7, *[9] * 14, name="long"), {1: 37}),
        (clipped(30, *[0.3] * 14) + clipped(7, *[9] * 14, name="long"), {WHOLE: 37}),
        (clipped(4, *[1] * 14) + clipped(4, *[2] * 14, name="long"), {1: 8}),
        (clipped(8, *[1] * 3) + clipped(30, 1, name="once"), {1: 8}),
    ],
)
def test_short_clips_get_a_length_that_fits_and_keep_it(rows, expected):
    with holding(rows) as con:
        plan = plan_windows(con, ["c"])
        assert plan.speakers == expected
        assert f"embed takes {describe(*expected)}." in " ".join(plan.notes)
        before = planned(con)
        assert plan_windows(con, ["c"]) == plan
        assert planned(con) == before


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (clipped(7, *[1] * 14) + clipped(8, *[2] * 14, name="long"), {}),
        (clipped(8, *[3] * 14) + clipped(30, 3, name="once"), {}),
        (clipped(8, 4), {"n_enroll": 1, "n_probes": 1}),
    ],
)
def test_two_seconds_stay_where_the_clips_are_long_enough(rows, options):
    with holding(rows) as con:
        assert plan_windows(con, ["c"], **options).speakers == {2: 8}


@pytest.mark.parametrize("seconds", [0.5, 2, WHOLE])
def test_a_length_given_for_short_clips_is_the_default_afterwards(seconds):
    with holding(clipped(30, *[1] * 14) + clipped(7, *[2] * 14, name="long")) as con:
        plan_windows(con, ["c"], [seconds])
        assert plan_windows(con, ["c"]).seconds == (seconds,)


def test_too_little_audio_for_any_length_is_refused():
    with holding(clipped(8, 1)) as con, pytest.raises(EvalstoreError, match="add audio"):
        plan_windows(con, ["c"])
