"""Lists mean the same in Python as in a command, and a refused command leaves no file."""

import numpy as np
import pytest

from evalstore import EvalstoreError
from evalstore.analytics.kinds import KINDS, settings_of
from evalstore.commands.evaluate import evaluate
from evalstore.options import listed

TYPED = {
    **dict.fromkeys(("seconds", "enroll", "c_miss", "c_fa"), "1, 2"),
    **dict.fromkeys(("far", "p_target"), "1%,5%"),
    **dict.fromkeys(("backend", "backends"), "plda,as-norm"),
    "spoof_priors": "0.8,0.1,0.1",
    "spoof_costs": "1,5,5",
}
LISTS = [
    (kind, option)
    for kind in KINDS
    for option, (*_, how) in settings_of(kind).options().items()
    if how.parser.is_list
]


@pytest.mark.parametrize(("kind", "option"), LISTS)
def test_a_string_with_commas_gives_the_settings_of_the_command(kind, option):
    typed = TYPED.get(option, "a,b")
    [parameter] = [each for each in evaluate.commands[kind].params if each.name == option]
    settings, parts = settings_of(kind), parameter.type.convert(typed, None, None)
    assert len(parts) > 1
    assert settings._given({option: typed}) == settings._given({option: parts})


def test_a_list_of_the_wrong_things_says_what_it_takes(store):
    with pytest.raises(EvalstoreError, match="--enroll 1,two: it must be a whole number"):
        store.evaluate_open_set(enroll="1,two")


def test_names_are_parted_at_commas_and_conditions_are_not():
    assert listed("a, b,a") == ["a", "b"]
    assert listed("noise:5,enroll=yes", commas=False) == ["noise:5,enroll=yes"]


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [("p1 ann 1\n", {}, "for 1 probe"), ("p1 ann 1\np2 ann 0\n", {"baseline": "nobody"}, "nobody")],
)
def test_a_refused_run_on_results_leaves_no_store(store, tmp_path, results, options, message):
    texts = {"gallery": "e1 ann\ne2 bob\n", "probe_list": "p1 ann\np2 cy\n", "results": results}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    before, files = set(tmp_path.iterdir()), {name: tmp_path / name for name in texts}
    with pytest.raises(EvalstoreError, match=message):
        store.evaluate_open_set(**files, **options)
    assert set(tmp_path.iterdir()) == before
    files["results"].write_text("p1 ann 1\np2 ann 0\n")
    assert store.metrics(store.evaluate_open_set(**files))
    assert set(tmp_path.iterdir()) == before | {store.path}


def test_a_first_write_that_is_refused_leaves_no_store_and_a_later_one_keeps_it(store, monkeypatch):
    def refused():
        with pytest.raises(EvalstoreError, match="no"), store.db.write(create=True):
            raise EvalstoreError("no")

    refused()
    assert list(store.path.parent.iterdir()) == []
    store.ingest(np.eye(2), as_="embeddings", name="m", ids=["a/1", "b/1"])
    # As if another command had made and filled it, just after this one found no file.
    answers = iter([False])
    monkeypatch.setattr(store.db, "exists", lambda: next(answers, True))
    refused()
    assert len(store.sql("from embeddings")) == 2
