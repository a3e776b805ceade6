"""Trials and scores as toolkits and challenges write them."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl.trials import cells, lists
from evalstore.etl.trials.reading import read_trials
from evalstore.etl.trials.scores import read_scores

# Enrolment, test, class (2 is a spoof) and score.
PEOPLE = [("kim", "kim/2", 1, 2.5), ("kim", "lee/2", 0, -1.0), ("lee", "lee/2", 1, 0.75)]
PEOPLE += [("lee", "kim/2", 0, 0.25)]
ALL = [*PEOPLE, ("kim", "fake/1", 2, 1.5), ("lee", "fake/2", 2, -0.5)]


def saved(folder, text, name="list.txt"):
    (folder / name).write_text(text)
    return folder / name


def text(pattern, trials=PEOPLE):
    """A header stands before a line break."""
    *head, line = pattern.split("\n")
    rows = [
        line.format(
            e=e,
            t=t,
            y=y,
            s=s,
            word=["nontarget", "target", "spoof"][y],
            sasv=[2.0, 1.0, 0.0][y],
            attack=f"A0{t[-1]}" if y == 2 else "bonafide",
            real=t[:3],
        )
        for e, t, y, s in trials
    ]
    return "".join(f"{each}\n" for each in head + rows)


def found(trials):
    rows = zip(trials.enroll, trials.test, trials.classes.tolist(), strict=True)
    return [(trials.sides[e][0], trials.sides[t][0], y) for e, t, y in rows]


def rows(store, sql):
    return [tuple(row.values()) for row in store.sql(sql).to_pylist()]


@pytest.fixture
def listed(tmp_path):
    return lambda trials: read_trials(saved(tmp_path, text("{e} {t} {word}", trials), "key"))


@pytest.mark.parametrize(
    ("pattern", "trials", "columns"),
    [
        ("{e}*{t} {y}", PEOPLE, ""),
        ("{e}*{t} {s} {y}", PEOPLE, ""),
        ("{e} {t} {s} {word} 20.7 20.3 0.23 0.17", PEOPLE, ""),
        ("{e} {real} {t} {s}", PEOPLE, ""),
        ("{e} {e} {real} {t} {s}", PEOPLE, ""),
        ("bio_ref_subject_id,probe_subject_id,probe_key,score\n{e},{real},{t},{s}", PEOPLE, ""),
        ("{e},{t},A,{word}", PEOPLE, "side"),
        (
            "modelid\tsegmentid\tside\ttargettype\tSex\n{e}\t{t}\ta\t{word}\tf",
            PEOPLE,
            "gender side",
        ),
        ("enroll,test,label,channel,note\n{e},{t},{y},phone,", PEOPLE, "channel"),
        ("{e} {t} {attack} {word}", PEOPLE, "attack"),
        ("{e} {t} {attack} {word}", ALL, "attack"),
        ("{e} {t} {attack} {word} {s}", ALL, "attack"),
        ("{e} {t} F {attack} {word}", ALL, "attack gender"),
        (
            "{e} {t} alaw tx {attack} {word} notrim eval",
            ALL,
            "attack codec subset transmission trim",
        ),
        ("spk\tfilename\tcm-label\tasv-label\n{e}\t{t}\tx\t{word}", ALL, "cm-label"),
    ],
)
def test_every_dialect_gives_the_same_trials_and_scores(tmp_path, listed, pattern, trials, columns):
    path = saved(tmp_path, text(pattern, trials))
    read, scores = read_trials(path), [each[3] for each in trials]
    assert found(read) == [each[:3] for each in trials]
    assert sorted(read.columns) == columns.split()
    if "{s}" in pattern:
        assert read.scores.tolist() == scores
        path = saved(tmp_path, text(pattern, trials[::-1]))
        assert read_scores(path, listed(trials)).tolist() == scores
    else:
        assert read.scores is None


@pytest.mark.parametrize(
    ("pattern", "trials"),
    [
        ("{s}", PEOPLE),
        ("score\n{s}", PEOPLE),
        ("{s}\t{y}", PEOPLE),
        ("{word},{s}", PEOPLE),
        ("score,target\n{s},{y}", PEOPLE),
        ("{attack} {word} {s}", ALL),
        ("asv_score,cm_score,sasv_label\n{s},9.5,{sasv}", ALL),
    ],
)
def test_scores_without_ids_are_in_the_lists_order(tmp_path, listed, pattern, trials):
    path, scores = saved(tmp_path, text(pattern, trials)), [each[3] for each in trials]
    assert read_scores(path, listed(trials)).tolist() == scores
    with pytest.raises(EvalstoreError, match="no ids, and the list has 3 trials"):
        read_scores(path, listed(trials[:3]))
    if pattern.count("{") > 1:
        own = read_trials(path)
        assert (own.classes.tolist(), own.scores.tolist()) == ([t[2] for t in trials], scores)
        with pytest.raises(EvalstoreError, match=r"(?s)not the trial list's.*Keep its order"):
            read_scores(path, listed(trials[::-1]))


@pytest.mark.parametrize(
    ("pattern", "column"),
    [
        ("{t} x {y} {e} {s}", {"enroll": "4", "test": "1", "label": "3", "score": "5"}),
        ("a b c d\n{y} {e} {t} {s}", {"enroll": 2, "test": 3, "label": 1, "score": "d"}),
        ("one,two,target,d\n{e},{t},{y},{s}", {"enroll": "1", "test": "2", "score": "4"}),
        ("{e} {t} 7.5 {word} {s} 20.3 0.23 0.17", {"score": "5"}),
    ],
)
def test_columns_by_number(tmp_path, listed, pattern, column):
    path, scores = saved(tmp_path, text(pattern)), [each[3] for each in PEOPLE]
    read = read_trials(path, column=column)
    assert (found(read), read.scores.tolist()) == ([each[:3] for each in PEOPLE], scores)
    assert read_scores(path, listed(PEOPLE), column=column).tolist() == scores


@pytest.mark.parametrize(
    ("kind", "pattern", "column", "message"),
    [
        ("trials", "{t} {s} {y}", {}, "3 columns and no header, and none is known as the label"),
        ("trials", "{s} 0.5 {y}", {}, "none is known as the label"),
        ("trials", "first,second,truth\n{e},{t},{y}", {}, "has the columns first, second, truth"),
        ("trials", "first,second,target\n{e},{t},{y}", {}, "no two are known as the ids"),
        ("trials", "{e} {t} {y}", {"label": "4"}, "label=4: the columns of .* are 1 to 3"),
        ("trials", "{e} {t} {y}", {"label": "truth"}, "no header with 'truth'"),
        ("trials", "{e} {t} - - bonafide {y}", {"label": "6"}, "no two are known as the ids"),
        ("trials", "enroll,test,label,x,x\n{e},{t},{y},1,2", {}, "'x' twice"),
        ("scores", "first,second,score\n{e},{t},{s}", {}, "no two are known as the ids"),
        ("trials", "enroll,test,label\n", {}, "lists no trials"),
        ("scores", "{t} {s}", {}, "none is known as the score"),
        ("scores", "{t} {s}", {"score": "2"}, "no two are known as the ids"),
        ("scores", "{y},25", {}, "1,25 could be one number or two"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, listed, kind, pattern, column, message):
    path, more = saved(tmp_path, text(pattern)), [listed(PEOPLE)] * (kind == "scores")
    with pytest.raises(EvalstoreError, match=message):
        (read_scores if more else read_trials)(path, *more, column=column)


def test_bobs_numbered_subjects_are_speakers_and_no_labels(tmp_path):
    lines = [f"{a} {b} p{b}x{n} 0.{n}\n" for a in (1, 2, 3) for b in (1, 2, 3) for n in range(90)]
    read = read_trials(saved(tmp_path, "".join(lines)))
    assert read.classes.sum() == 270
    assert {each.speaker for each in read.labels} == {"1", "2", "3"}


KEY = "modelid\tsegmentid\tside\ttargettype\nm\tc.sph\ta\ttarget\nm\tc.sph\tb\tnontarget\n"


def test_the_two_sides_of_a_call_are_two_tests(tmp_path):
    key = read_trials(saved(tmp_path, KEY))
    assert found(key) == [("m", "c.sph", 1), ("m", "c-b.sph", 0)]
    output = saved(tmp_path, "modelid segmentid side LLR\nm c.sph b -2.0\nm c.sph a 3.0\n")
    assert read_scores(output, key).tolist() == [3, -2]
    with pytest.raises(EvalstoreError, match="line 3: 'c' is no side"):
        read_trials(saved(tmp_path, KEY.replace("\tb\t", "\tc\t")))


@pytest.mark.parametrize(
    "content",
    [
        "modelid\tsegmentid\tside\nm\tm-1\ta\nm\tm-2\tb\n",
        "Enrolments\nsegmentid modelid\nm-1 m\nm-2-b m\n",
        "m m-1 a\nm m-2 B\n",
        "m m-1\nm m-2-b\n",
        "m m-1,m-2-b\n",
        "m-1\nm-2-b\nn-1\n",
    ],
)
def test_enrolments(tmp_path, content):
    read = read_trials(saved(tmp_path, KEY), enrolments=saved(tmp_path, content, "enrol"))
    assert dict(read.sides)["m"] == ("m-1", "m-2-b")


def test_spoofs_need_no_speaker_and_an_enrolment_may_be_named_after_its_own(tmp_path):
    path = saved(tmp_path, "A u1 target\nA u2 nontarget\nA u3 spoof\n")
    read = read_trials(path, utt2spk=saved(tmp_path, "u1 A\nu2 B\n", "utt2spk"))
    assert [each.speaker for each in read.labels] == ["A", "A", "B", ""]


def test_blocks_change_nothing(store, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    pairs = [divmod(int(each), 30) for each in rng.permutation(900)]
    trials = [(f"é{e % 9}/{e}", f"é{t % 9}/{t}", int(e % 9 == t % 9), e + t / 32) for e, t in pairs]
    half = [text("enroll,test,label,score\n{e},{t},{y},{s}", t) for t in (trials[:7], trials[7:])]
    path = saved(tmp_path, "\n# Joined\n".join(half))
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(lists, "_HASHED_ROWS", 100)
    store.ingest(path, as_="trials")
    sql = "select enroll, test, target, score from trial_scores order by trial_no"
    assert rows(store, sql) == trials
    whole = "\n".join(sorted(f"{e}\t{t}\t{y}" for e, t, y, _ in trials))
    digest = hashlib.sha256(whole.encode()).hexdigest()
    assert rows(store, "select trials_sha256 from trial_lists") == [(digest,)]
    with pytest.raises(EvalstoreError, match="line 905: the label 'x'"):
        read_trials(saved(tmp_path, path.read_text() + "a,b,x,1\n"))


def test_typed_parquet_columns(tmp_path):
    table = {"Model": [7.0, 7.0], "test": pa.array(["a", "b"]).dictionary_encode()}
    table |= {"target": [True, False], "score": np.float32([0.1, -3]), "room": [None, 4]}
    table |= {"empty": pa.nulls(2)}
    pq.write_table(pa.table(table), tmp_path / "list.parquet")
    read = read_trials(tmp_path / "list.parquet")
    assert found(read) == [("7", "a", 1), ("7", "b", 0)]
    assert read.scores.tolist() == [float(np.float32(0.1)), -3]
    assert read.columns["room"].values == ["", "4"]


def test_the_same_trials_in_another_order_keep_their_scores_and_gain_columns(store, tmp_path):
    store.ingest(saved(tmp_path, text("{e} {t} {word}", ALL)), as_="trials")
    again = saved(tmp_path, text("{e} {t} {attack} {word} {s}", ALL[2:] + ALL[:2]))
    assert store.ingest(again, as_="trials").changed
    assert not store.ingest(again, as_="trials").changed
    sql = "select test, target, spoof, attributes['attack'], score from trial_scores"
    assert rows(store, f"{sql} order by trial_no")[3:] == [
        ("kim/2", False, False, "bonafide", 0.25),
        ("fake/1", None, True, "A01", 1.5),
        ("fake/2", None, True, "A02", -0.5),
    ]


def test_lists_without_ids_differ_by_their_order(store, tmp_path):
    store.ingest(saved(tmp_path, text("{s} {y}")), as_="trials")
    with pytest.raises(EvalstoreError, match="exists, with other trials"):
        store.ingest(saved(tmp_path, text("{s} {y}", PEOPLE[::-1])), as_="trials")


def test_what_is_written_keeps_spoofs_and_columns(store, tmp_path):
    pattern = "enroll,test,label,attack,side,snr\n{e},{t},{word},{attack},b,{s}"
    store.ingest(saved(tmp_path, text(pattern, ALL)), as_="trials")
    store.ingest(saved(tmp_path, text("{s}", ALL), "mine"), as_="scores")
    for name in ("out.csv", "out.parquet"):
        store.write_trials("list", tmp_path / name)
        assert not store.ingest(tmp_path / name, as_="trials", name="list").changed
        store.write_scores("mine", tmp_path / f"s-{name}")
        assert not store.ingest(tmp_path / f"s-{name}", as_="scores", name="mine").changed
    header = (tmp_path / "s-out.csv").read_text().split()[0]
    assert header == "enroll,test,label,score,attack,side,snr"
    for format, message in (None, "cannot hold the list's 3 columns"), ("voxceleb", "spoof trials"):
        with pytest.raises(EvalstoreError, match=message):
            store.write_trials("list", tmp_path / "out", format=format)
    store.write_trials("list", tmp_path / "out", format="kaldi")
    assert (tmp_path / "out").read_text() == text("{e} {t}-b {word}", ALL)
    store.write_scores("mine", tmp_path / "out", format="wespeaker")
    assert (tmp_path / "out").read_text() == text("{e} {t}-b {s} {word}", ALL)


def test_columns_and_spoofs_are_shared_checked_and_dropped(store, tmp_path):
    pattern = "enroll,test,label,attack,town,score\n{e},{t},{word},{attack},{real}ville,{s}"
    store.ingest(saved(tmp_path, text(pattern, ALL)), as_="trials")
    store.evaluate_verification(slices="town")
    store.export(tmp_path / "sent.duckdb")
    other, sql = Store(tmp_path / "other.duckdb"), "from trial_scores order by trial_no"
    other.ingest(saved(tmp_path, "a b 1\na c 0\n", "own"), as_="trials")
    for _ in range(2):
        other.merge(tmp_path / "sent.duckdb")
    assert rows(other, sql) == rows(store, sql)
    store.export(tmp_path / "hidden.duckdb", anonymize=True)
    hidden = Store(tmp_path / "hidden.duckdb")
    hidden.check()
    assert "ville" not in str(rows(hidden, sql) + rows(hidden, "from verification_slices"))
    sql = "select attributes['attack'], score from trial_scores where spoof order by all"
    assert rows(hidden, sql) == [("A01", 1.5), ("A02", -0.5)]
    other.drop("trials", "list", with_runs=True)
    assert rows(other, "select count(*) from trial_groups") == [(0,)]


EER = "select eer from verification_results"
COUNTS = "select count(target), count_if(target), count_if(spoof) from trials"
ENROLLED = "select utterances from trial_sides where side = '{}'"
SCORED = "evaluate verification"
SRE = "ingest key.tsv --as trials"
LIST = "ingest trials.txt --as trials"
THREE = [([f"ecy{n}_x.sph" for n in "123"],)]


@pytest.mark.parametrize(
    ("case", "commands", "sql", "expected"),
    [
        (
            "02",
            f"{SRE} --enrolments enrollment_single.tsv",
            ENROLLED.format("1001_x"),
            [(["eann1_x.sph"],)],
        ),
        ("02", f"{SRE} --enrolments enrollment.tsv", ENROLLED.format("1003_x"), THREE),
        ("02", f"{SRE} --enrolments enrollment21.tsv", ENROLLED.format("1003_x"), THREE),
        (
            "03",
            f"{SRE} && ingest output.tsv --as scores && {SCORED} --slices source_type",
            "select value, n_targets, n_nontargets from verification_slices order by slice, value",
            [("female", 1, 2), ("male", 2, 4), ("pstn", 2, 4), ("voip", 1, 2)],
        ),
        ("04", SRE, COUNTS, [(4, 2, 0)]),
        ("05", "ingest asv.trl.txt --as trials", COUNTS, [(9, 3, 2)]),
        ("05", "ingest bonafide_only.txt --as trials", COUNTS, [(9, 3, 0)]),
        ("05", "ingest headed.tsv --as trials", COUNTS, [(9, 3, 1)]),
        ("06", f"{LIST} && ingest asnorm.score --as scores && {SCORED}", EER, [(0,)]),
        (
            "06",
            f"{LIST} && ingest asnorm.score --as scores --column score=3",
            "select count(*), max(score) from trial_scores",
            [(9, 7.02)],
        ),
        (
            "07",
            "ingest raw_trial_scores --as trials",
            "select enroll, test, score from trial_scores where trial_no = 1",
            [("ann/v1/01", "ann/v2/02", -0.3)],
        ),
        ("07", "ingest trial_label --as trials", COUNTS, [(9, 3, 0)]),
        (
            "08",
            f"ingest scores-dev --as trials && {SCORED}",
            f"{COUNTS} union all select eer, 0, 0 from ({EER})",
            [(9, 3, 0), (0, 0, 0)],
        ),
        ("08", f"ingest scores-dev.csv --as trials && {SCORED}", EER, [(0,)]),
        ("09", f"{LIST} && ingest trial_score.txt --as scores && {SCORED}", EER, [(0,)]),
        ("09", f"{LIST} && ingest answer.txt --as scores && {SCORED}", EER, [(0,)]),
        (
            "20",
            "ingest xv.npz --as embeddings --utt2spk utt2spk && "
            f"ingest trials --as trials --enrolments enrolls && {SCORED}",
            f"from ({EER}), ({ENROLLED.format(72)})",
            [(0, ["72-400-0000", "72-400-0001"])],
        ),
        (
            "24",
            f"{LIST} --speakers speakers.csv && ingest scores.txt --as scores && "
            f"{SCORED} --slices region --far 50%",
            "select value, far from verification_slices order by value",
            [("north", 0), ("south", 1)],
        ),
    ],
)
def test_the_shared_cases(store, cli, shared_data, monkeypatch, case, commands, sql, expected):
    monkeypatch.chdir(next((shared_data / "cases").glob(f"{case}-*")))
    for command in commands.split(" && "):
        cli(*command.split())
    assert rows(store, sql) == expected
