"""Every sentence that a template can say has a translation with the same placeholders."""

import re
import tomllib
from string import Formatter

import pytest
import report_support
from jinja2 import Environment, nodes

from evalstore.errors import EvalstoreError
from evalstore.reports.render import TEMPLATES
from evalstore.reports.wording import CATALOGUES, Wording, languages

# Where each writer takes its sentence. Macros that are handed a writer call it `write`.
SENTENCE_AT = {"heading": 1, "table": 1, "chart": 1} | dict.fromkeys(
    ["paragraph", "lead", "warning", "item", "also", "say", "write"], 0
)
OTHERS = [language for language in languages() if language != "en"]
FILES = sorted(str(file.relative_to(TEMPLATES)) for file in TEMPLATES.rglob("*.j2"))


def texts(node):
    if isinstance(node, nodes.CondExpr):
        return texts(node.expr1) + texts(node.expr2)
    return [node.value] if isinstance(node, nodes.Const) and isinstance(node.value, str) else []


def sentences(file):
    """Sentences, table headers and chart titles that hold a word."""
    tree = Environment(extensions=["jinja2.ext.do"]).parse((TEMPLATES / file).read_text("utf-8"))
    found = []
    for call in tree.find_all(nodes.Call):
        name = getattr(call.node, "name", None)
        if name in SENTENCE_AT and len(call.args) > SENTENCE_AT[name]:
            found += texts(call.args[SENTENCE_AT[name]])
        if name == "table" and len(call.args) > 2 and isinstance(call.args[2], nodes.Dict):
            found += [t for pair in call.args[2].items for t in texts(pair.key) + texts(pair.value)]
    for pair in tree.find_all(nodes.Pair):
        if texts(pair.key) == ["title"]:
            found += texts(pair.value)
    return [" ".join(text.split()) for text in found if has_words(text)]


def has_words(text):
    """Abbreviations such as DIR are the same in every language."""
    return re.search("[a-z]{2}", re.sub(r"\{.*?\}", "", text))


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name}


def entries(language):
    files = sorted((CATALOGUES / language).glob("*.toml"))
    return [entry for file in files for entry in tomllib.loads(file.read_text("utf-8")).items()]


def test_sentences_are_found_in_branches_macros_tables_and_charts():
    assert "The labels are provisional." in sentences("open-set/readiness.j2")
    assert any("leads alone" in text for text in sentences("open-set/verdict.j2"))
    assert "Threshold" in sentences("open-set/deploy.j2")
    assert "Window length" in sentences("open-set/charts.j2")


@pytest.mark.parametrize("language", OTHERS)
@pytest.mark.parametrize("file", FILES)
def test_every_sentence_is_translated(file, language):
    known = dict(entries(language))
    assert [text for text in sentences(file) if text not in known] == []


@pytest.mark.parametrize("language", OTHERS)
def test_translations_keep_their_placeholders(language):
    assert [a for a, b in entries(language) if placeholders(a) != placeholders(b)] == []


def test_a_korean_report_has_the_english_figures_and_no_english_words(
    tmp_path_factory, monkeypatch
):
    store = report_support.every_protocol(tmp_path_factory.getbasetemp())
    english = store.report(format="markdown")
    asked, translate = set(), Wording.translate
    monkeypatch.setattr(Wording, "translate", lambda w, t: asked.add(t) or translate(w, t))

    korean = store.report(format="markdown", language="ko")
    page = store.report(format="html", language="ko")

    def rates(text):
        return sorted(re.findall(r"\d+\.\d+", text))

    assert rates(korean) == rates(english)
    assert '<html lang="ko">' in page
    assert "## 결론" in korean
    # This takes in the words that come from queries, such as "extrapolated".
    assert {text for text in asked if has_words(text)} - set(dict(entries("ko"))) == set()


def test_an_unknown_language_lists_the_known_ones(store):
    with pytest.raises(EvalstoreError, match="no language 'fr': en, ko"):
        store.report(language="fr")
