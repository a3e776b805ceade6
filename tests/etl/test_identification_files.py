"""Galleries, probe lists and 1:N results, as they are published and as people save them."""

import numpy as np
import pandas
import pytest
from given_support import rows, save, values

from evalstore import EvalstoreError
from evalstore.etl.identification.lists import SearchList, read_lists
from evalstore.etl.identification.results import read_results
from evalstore.schema import relations
from evalstore.schema.connections import memory_connection

GALLERY = ["a1 ann", "a2 ann", "b1 bob"]
PROBES = ["a3 ann", "b2 bob", "x1 cy", "x2 dee"]
LISTS = SearchList(
    {"ann": ["a1", "a2"], "bob": ["b1"]}, {"a3": "ann", "b2": "bob", "x1": "cy", "x2": "dee"}
)
RESULTS = ["a3 ann 0.9", "b2 ann 0.5", "x1 bob -0.25", "x2 ann 0.1"]
SCORES = {("a3", "ann"): 0.9, ("b2", "ann"): 0.5, ("x1", "bob"): -0.25, ("x2", "ann"): 0.1}


@pytest.fixture
def read(tmp_path):
    def both(gallery=GALLERY, probes=PROBES, corpora=()):
        files = save(tmp_path / "g", gallery), save(tmp_path / "p", probes)
        return read_lists(*files, None, lambda: corpora)

    return both


@pytest.fixture
def results(tmp_path):
    def one(lines, lists=LISTS):
        with memory_connection() as con:
            con.use("memory", relations.tables())
            return read_results(con, save(tmp_path / "r", lines), lists, None)

    return one


@pytest.mark.parametrize(
    "gallery",
    [
        GALLERY[::-1] + GALLERY[:1],
        ["\ufeffa1,ann\r", "", "a2, ann,\r", '"b1","bob"'],
        ["./a1\tann", "# a comment", "a2\tann", "b1\tbob"],
        ["Our gallery", "Speaker ID;gender;File", "ann;f;a1", "ann;f;a2", "bob;;b1"],
        ["a1 m1 ann", "a2 m1 ann", "b1 m2 bob"],
    ],
)
def test_the_forms_of_a_gallery(read, gallery):
    assert read(gallery) == LISTS


@pytest.mark.parametrize("writer", ["to_excel", "to_parquet"])
def test_typed_tables(tmp_path, writer):
    file = tmp_path / ("p.xlsx" if writer == "to_excel" else "p.parquet")
    getattr(pandas.DataFrame({"label": [0.0, 1.0], "utt": ["p", "q"]}), writer)(file, index=False)
    found = read_lists(save(tmp_path / "g", ["0"]), file, None, list)
    assert found == SearchList({"0": []}, {"p": "0", "q": None})


@pytest.mark.parametrize(
    ("probes", "strangers"),
    [
        ("a/1 ann|a/2 ann|b/1 bob|c/1 2|d/1 2", ["c", "d"]),
        ("a_1 ann|b_1 bob|c_1 unknown|c_2 -1|d_1 Unknown", ["c", "c", "d"]),
        # The first part is no speaker where it does not follow the known probes' labels.
        ("a/1 ann|a/2 bob|c/1 2|c/2 2|d/1 2", [None] * 3),
        ("a/1 ann|b/2 ann|c/1 2|c/2 2|d/1 2", [None] * 3),
        ("a/1 ann|a/2 ann|unknown/1 2|unknown/2 2", [None] * 2),
        ("p ann|q 2|r 2", [None] * 2),
    ],
)
def test_who_the_strangers_are(read, probes, strangers):
    found = read(probes=probes.split("|")).probes.values()
    assert [speaker for speaker in found if speaker not in ("ann", "bob")] == strangers


@pytest.mark.parametrize(
    ("gallery", "probes", "message"),
    [
        (["ann a1", "ann a2"], PROBES, "line 2: ann is also listed for speaker a1"),
        ([*GALLERY, "c1"], PROBES, "line 4: has 1 value, and needs 2"),
        ([*GALLERY, "c1 unknown"], PROBES, "line 4: 'unknown' stands for nobody"),
        (["a1 m1 ann", "a2 m2 ann"], PROBES, "not one to one"),
        ([], PROBES, "lists nothing"),
        (GALLERY, ["a3", "b2"], "has 1 column. Write `utterance speaker`"),
        (GALLERY, [*PROBES, "a4 Ann"], "line 5: the gallery has no speaker 'Ann', but has 'ann'"),
        (GALLERY, [*PROBES, "a4 ann\0"], "but has 'ann'"),
        (["a1 007", "b1 bob"], ["a3 7", *PROBES[1:]], "no speaker '7', but has '007'"),
        (GALLERY, [*PROBES, "a1 ann"], r"both list 1 utterance \(a1\)"),
        (GALLERY, PROBES[:2], "Add probes of unknown speakers"),
        (GALLERY, PROBES[2:], "No probe of .* has a speaker of"),
    ],
)
def test_bad_lists(read, gallery, probes, message):
    with pytest.raises(EvalstoreError, match=message):
        read(gallery, probes)


@pytest.mark.parametrize(
    "lines",
    [
        [*RESULTS, RESULTS[0], "other ann 1"],
        ["a3,0.9,ann", "b2,0.5,ann", "x1,-0.25,bob", "x2,1e-1,ann"],
        ["a3.wav;ann;0,9", "b2.wav;ann;0,5", "x1.wav;bob;-0,25", "x2.wav;ann;0,1"],
        ["speaker probe best_match score", *(f"ann {line}" for line in RESULTS)],
    ],
)
def test_the_forms_of_results(results, lines):
    assert results(lines) == SCORES


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (RESULTS[1:], r"no result for 1 probe \(a3\)"),
        ([*RESULTS[1:], "a3 unknown 0"], "line 4: 'unknown' is not in the gallery"),
        ([*RESULTS[1:], "a3 ann nan"], "line 4: the score 'nan' is not a number"),
        ([*RESULTS, "a3 ann 0.8"], "line 5: a3 has another score for ann"),
        (["probe score", "a3 1"], "no column for the best match"),
    ],
)
def test_bad_results(results, lines, message):
    with pytest.raises(EvalstoreError, match=message):
        results(lines)


def test_whole_scores_that_could_be_speakers_need_a_header(results):
    lists = SearchList({"0": [], "1": []}, {"p": "0", "q": None})
    with pytest.raises(EvalstoreError, match="two columns that could be the match"):
        results(["p 0 1", "q 1 0"], lists)
    assert results(["p 0 1", "q 7 0"], lists) == {("p", "1"): 0, ("q", "0"): 7}


MATCHING = [
    "Speakerid,dev_id,tst_id,train_id",
    "01,dev_aa,tst_bb,train_cc",
    "02,dev_bb,tst_dd,train_ee",
]
KEY = ["uttid,class,more", "bb_1,blacklist,x", "dd_2,blacklist,x", "bb_3,background,x"]


def test_mce_2018s_codes_recur_so_the_key_and_the_corpus_decide(read):
    found = read(MATCHING, KEY, [["cc_7", "ee_8", "zz_9"], ["cc_4", "ee_5", "cc_6"]])
    gallery = {"01": ["cc_4", "cc_6"], "02": ["ee_5"]}
    assert found == SearchList(gallery, {"bb_1": "01", "dd_2": "02", "bb_3": "bb"})
    with pytest.raises(EvalstoreError, match="marks no probe as background"):
        read(MATCHING, ["bb_1,0.5,01", "zz_1,0.1,01"])
    with pytest.raises(EvalstoreError, match="has the codes of all blacklist probes"):
        read(MATCHING, [*KEY, "zz_4,blacklist,x"])


def test_mce_2018s_submission_beside_its_vectors(store, tmp_path):
    np.savez(tmp_path / "trn.npz", cc_4=[1.0, 0], ee_5=[0, 1.0])
    np.savez(tmp_path / "tst.npz", bb_1=[1, 0.1], dd_2=[0.1, 1], bb_3=[1, 1.1])
    for name in ("trn", "tst"):
        store.ingest(tmp_path / f"{name}.npz", as_="embeddings", name="ivector")
    store.evaluate_open_set(
        gallery=save(tmp_path / "bl_matching.csv", MATCHING),
        probe_list=save(tmp_path / "keys.csv", KEY),
        results=save(tmp_path / "team.csv", ["bb_1,0.9,01", "dd_2,0.8,01", "bb_3,0.3,02"]),
    )
    sql = "select model, top_s_eer, top1_eer from open_set_summary where rule = 'strict' order by 1"
    assert values(store, sql) == ["ivector", 0, 0, "team", 0, 0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gallery": None}, "Give --gallery FILE and --probe-list FILE"),
        ({"probe_list": None}, "--gallery needs --probe-list"),
        ({"probe_list": "gone"}, "gone is no file"),
        ({"protocol": "holdout"}, "Leave out --protocol holdout"),
        ({"gallery_size": 5}, "--gallery-size does not apply to given lists"),
        ({"seconds": 2}, "--seconds does not apply"),
        ({"trials": "p"}, "--trials names stored lists"),
        ({"models": "other"}, "no model named 'other'"),
        ({}, r"answers to 1 id \(x2\)"),
    ],
)
def test_a_refused_run_stores_nothing(store, tmp_path, options, message):
    np.savez(tmp_path / "v.npz", **{line.split()[0]: [1.0, 2] for line in GALLERY + PROBES[:-1]})
    store.ingest(tmp_path / "v.npz", as_="embeddings")
    files = {"gallery": save(tmp_path / "g", GALLERY), "probe_list": save(tmp_path / "p", PROBES)}
    with pytest.raises(EvalstoreError, match=message):
        store.evaluate_open_set(**files | options)
    assert rows(store, "from trial_lists") == []
