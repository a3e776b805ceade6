import gzip
from functools import partial

import numpy as np
import pytest

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl.trials.pairs import Coded
from evalstore.etl.trials.reading import TrialList, read_trials
from evalstore.etl.trials.scores import read_scores

TRIALS = [("007", "NA", 1), ("007", "1e5", 0), ("김/a.wav", "김/b.wav", 1), ("NA", "김/b.wav", 0)]
SCORES = [0.5, -1.25, 2.0, 0.125]
ENROLL, TEST, CLASSES = zip(*TRIALS, strict=True)
LISTED = TrialList.of(Coded.of(ENROLL), Coded.of(TEST), np.array(CLASSES, np.int8))


def saved(tmp_path, text, name="list.txt"):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return tmp_path / name


def text(pattern, head=""):
    return head + "".join(
        pattern.format(
            e=e, t=t, y=y, s=s, word=["nontarget", "target"][y], comma=str(s).replace(".", ",")
        )
        for (e, t, y), s in zip(TRIALS, SCORES, strict=True)
    )


def rows(store, sql):
    return [tuple(row.values()) for row in store.sql(sql).to_pylist()]


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    store = Store(folder / "common.duckdb")
    store.ingest(saved(folder, text("{y} {e} {t}\n")), as_="trials", name="list")
    store.ingest(saved(folder, GOOD), as_="scores", name="system")
    return store


@pytest.mark.parametrize(
    "content",
    [
        text("{e} {t} {word}\n"),
        text("{e}\t{t}\t{word}\r\n\r\n", "\ufeff"),
        text("{e} {t} {s} {word}\n"),
        text("{y:.18e} {e} {t}\n"),
        text("{e};{t};{y},00\n"),
        text('"{e}", "{t}", {y}\n'),
        text("{y};{t};{e};\n", "My trials;;;\n Label ;TEST;Enroll ID;\n"),
        text("{y} {e} {t}\n", "Trials of 3 May 2024\n").replace("/", "\\"),
    ],
)
def test_every_spelling_is_the_same_list(tmp_path, content):
    found = read_trials(saved(tmp_path, content, "list.txt.gz"))
    pairs = zip(found.enroll, found.test, found.classes, strict=True)
    assert [(found.sides[e][0], found.sides[t][0], y) for e, t, y in pairs] == TRIALS


@pytest.mark.parametrize(
    "content",
    [
        text("{e} {t} {s}\n"),
        text("{s} {e} {t}\n"),
        text("{t} {e} {s}\n"),
        text("{e} {t} {y} {s}\n"),
        text("{e};{t};{comma}\n"),
        text("{e} {t} {comma}\n"),
        text("{e} {t} {s}\n").replace("/", "-").replace(".wav", ""),
        "".join(text("{e} {t} {s}\n").splitlines(keepends=True)[::-1]),
    ],
)
def test_scores_join_by_key(tmp_path, content):
    assert read_scores(saved(tmp_path, content), LISTED).tolist() == SCORES


GOOD = text("{e} {t} {s}\n")


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("scores", GOOD.replace("007 1e5 -1.25\n", ""), "007 1e5 has no score"),
        ("scores", GOOD + "007 NA 0.5\n", "line 5: 007 NA already has a score on line 1"),
        ("scores", GOOD + "x y 0.5\n", "line 5: x y is not in the list"),
        ("scores", GOOD.replace("-1.25", "nan"), "line 2: the score 'nan' is not a number"),
        ("scores", text("{e} {t} {y}\n"), "own labels"),
        ("scores", text("{e} {t} {s} target\n"), "line 2: the label is not the trial list's"),
        ("trials", "a b targt\na c target\nb c nontarget\n", "line 1: the label 'targt'"),
        ("trials", "a b 1\na c 0\na b 0\n", "line 3: a b is also on line 1, with the other"),
        ("trials", "a b 1\na c 0\nb 0\n", "line 3: has 2 fields"),
        ("trials", "1 0 1\n0 1 0\n", "several columns"),
        ("trials", "a b\na c\n", "not two ids and a label"),
        ("trials", "a b 1\na c 1\n", "only target"),
        ("trials", "", "no trials"),
        ("trials", "a,b,1\nenroll,test,label\nf,g,1\nf,h,0\n", "line 1: stands above the header"),
    ],
)
def test_bad_files_are_named(tmp_path, kind, content, message):
    read = read_trials if kind == "trials" else partial(read_scores, listed=LISTED)
    with pytest.raises(EvalstoreError, match=message):
        read(saved(tmp_path, content))


def test_a_name_keeps_what_it_was_given(common, tmp_path):
    before = common.path.read_bytes()
    for kind, name, content, message in (
        ("trials", "list", "a b 1\na c 0\n", "exists, with other trials"),
        ("scores", "system", GOOD.replace("0.5", "0.6"), "has other scores"),
    ):
        with pytest.raises(EvalstoreError, match=message):
            common.ingest(saved(tmp_path, content), as_=kind, name=name)
    assert common.path.read_bytes() == before
    stored = rows(common, "select enroll, test, target, score from trial_scores order by trial_no")
    assert stored == [(*trial, score) for trial, score in zip(TRIALS, SCORES, strict=True)]


def test_speakers_come_from_ids_only_where_the_labels_agree(store, tmp_path):
    fitting = saved(tmp_path, "a-1 a-2 1\na-1 b-1 0\n")
    assert [labels.speaker for labels in read_trials(fitting).labels] == ["a", "a", "b"]
    other = saved(tmp_path, "a-1 b-2 1\na-1 b-1 0\n")
    assert store.ingest(other, as_="trials", name="y").speakers == 0
    labels = saved(tmp_path, "a-1 p\nb-2 p\nb-1 q\n", "utt2spk")
    assert store.ingest(other, as_="trials", name="y", utt2spk=labels).speakers == 2
    labels.write_text("a-1 p\nb-2 p\nb-1 p\n")
    with pytest.raises(EvalstoreError, match="line 2: the label contradicts"):
        store.ingest(other, as_="trials", name="y", utt2spk=labels)


@pytest.mark.parametrize("name", ["out.gz", "out.csv", "out.parquet"])
def test_what_is_written_reads_back(common, tmp_path, name):
    common.write_trials("list", tmp_path / name)
    assert not common.ingest(tmp_path / name, as_="trials", name="list").changed
    common.write_scores("system", tmp_path / f"scores-{name}")
    assert read_scores(tmp_path / f"scores-{name}", LISTED).tolist() == SCORES


def test_formats(common, tmp_path):
    common.write_trials("list", tmp_path / "a", format="voxceleb")
    common.write_scores("system", tmp_path / "b", format="voxsrc")
    assert (tmp_path / "a").read_text() == text("{y} {e} {t}\n")
    assert (tmp_path / "b").read_text() == text("{s} {e} {t}\n")


def labelled(store, order):
    table = {
        "id": [f"u{i:03}" for i in order],
        "speaker": [f"s{i // 6}" for i in order],
        "session": [f"d{i % 3 * (i >= 6)}" for i in order],
        "gender": ["fm"[i // 6 % 2] for i in order],
        "vector": np.ones((len(order), 2)),
    }
    store.ingest(table, as_="embeddings", name="m")


def test_generated_trials(store, tmp_path):
    labelled(store, range(60))
    made = store.trials("hard", same="gender", targets=10, impostors=20)
    assert (made.targets, made.speakers) == (90, 9)
    assert 150 < made.nontargets <= 180
    pairs = [
        (int(e[1:]), int(t[1:]), y)
        for e, t, y in rows(store, "select enroll, test, target from trials")
    ]
    assert len({frozenset(pair[:2]) for pair in pairs}) == len(pairs)
    for e, t, target in pairs:
        assert target == (e // 6 == t // 6)
        assert e % 3 != t % 3 if target else e // 6 % 2 == t // 6 % 2
    assert store.trials("all", same_session=True, seed=1).targets == 10 * 15

    shuffled = Store(tmp_path / "shuffled.duckdb")
    labelled(shuffled, np.random.default_rng(0).permutation(60))
    shuffled.trials("hard", same="gender", targets=10, impostors=20)
    digest = "select trials_sha256 from trial_lists where trial_list = 'hard'"
    assert rows(shuffled, digest) == rows(store, digest)
    with pytest.raises(EvalstoreError, match="other trials"):
        store.trials("hard", same="gender", targets=10, impostors=20, seed=2)
    with pytest.raises(EvalstoreError, match="--same accent"):
        store.trials("other", same="accent")
