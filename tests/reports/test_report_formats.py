"""LaTeX, Markdown, CSV, JSON and users' templates: the same figures, and text that stays text."""

import csv
import io
import json
import re
import shutil
import subprocess
from decimal import Decimal

import pytest
import report_support
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_support import CORPUS, HOSTILE, RUN, SCRIPTS

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.reports import escaping, unrounded

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def protocols(tmp_path_factory):
    return report_support.every_protocol(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return report_support.hostile(tmp_path_factory.getbasetemp())


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def compiled(folder, source, engine="xelatex"):
    """The text of the PDF, without its white space."""
    (folder / "r.tex").write_text(source, "utf-8")
    command = [report_support.need(engine), "-halt-on-error", "-interaction=nonstopmode", "r.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert "Missing character" not in log
    assert not re.search(r"Overfull \\hbox \(\d\d", log)
    reader = [report_support.need("pdftotext"), "-raw", "r.pdf", "-"]
    return squeezed(subprocess.check_output(reader, cwd=folder).decode())


def squeezed(text):
    return "".join(text.split()).replace("’", "'")


def test_every_tables_sql_runs_as_shown_and_gives_its_rows(protocols):
    tables = json.loads(protocols.report(format="json"))["tables"]

    assert {"results", "deploy", "errors", "top1", "speakers_for_gap"} <= {
        t["name"] for t in tables
    }
    for table in tables:
        assert protocols.sql(table["sql"]).to_pylist() == table["rows"], table["name"]


def test_json_has_no_nan_and_no_numbers_in_quotes():
    values = {"a": [float("nan"), float("-inf"), Decimal("0.25"), 3]}
    assert unrounded.as_json(values) == '{"a": [null, null, 0.25, 3]}'


def test_csv_holds_each_runs_results_unrounded(protocols):
    rows = read_csv(protocols.report(format="csv"))
    stored = protocols.sql(
        "select run, label, seconds, rule, threshold, dir from open_set_summary "
        "join run_models using (run, model) where rule is not null"
    )

    assert sorted(
        (
            r["run"],
            r["model"],
            float(r["seconds"]),
            r["rule"],
            float(r["threshold"]),
            float(r["dir"]),
        )
        for r in rows
        if r["run"] != "pilot"
    ) == sorted(tuple(row.values()) for row in stored.to_pylist())
    assert [(r["probes"], r["far"]) for r in rows if r["run"] == "pilot"] == 3 * [("15", "")]


def test_csv_of_one_table_keeps_negative_numbers(protocols):
    rows = read_csv(protocols.report("holdout", format="csv", table="comparisons"))
    assert max(float(row["dir"]) for row in rows) < 0


def test_an_unknown_table_lists_the_known_ones(protocols):
    with pytest.raises(EvalstoreError, match=r"no table 'x'\. It has: top1, top1_by_speaker"):
        protocols.report("pilot", table="x")


def test_names_are_no_formulas_in_csv(hostile):
    rows = read_csv(hostile.report("pilot", format="csv", table="top1_by_speaker"))

    expected = {f"'{name}" if name[0] in "=@" else name for name in [*HOSTILE, *SCRIPTS]}
    assert expected <= {row["speaker"] for row in rows}
    assert {row["corpus"] for row in rows} == {CORPUS}


def test_names_are_unchanged_in_json_and_text(hostile):
    report, text = json.loads(hostile.report(format="json")), hostile.report(full=True)

    assert report["runs"] == ["leave-one-out", RUN, "pilot"]
    names = {row.get("speaker") for table in report["tables"] for row in table["rows"]}
    assert {*HOSTILE, *SCRIPTS} <= names
    assert all(name in text for name in [*HOSTILE, *SCRIPTS])
    assert "\t" not in text


def test_names_stay_text_in_markdown(hostile):
    tokens = MARKDOWN.parse(hostile.report(format="markdown"))
    inline = [child for token in tokens for child in token.children or []]

    assert {child.type for child in inline} == {"text"}
    assert {*HOSTILE, *SCRIPTS} <= {child.content for child in inline}
    assert {token.content.strip() for token in tokens if token.type == "html_block"} == {
        "<details><summary>SQL</summary>",
        "</details>",
    }
    first = hostile.sql(next(t.content for t in tokens if t.type == "code_block"))
    assert first["target_far"].to_pylist() == [0.001, 0.003, 0.01, 0.05, 0.1]


@given(st.text("ab1 가\\`*_[]()<>|~&#;:!-+.=/@\n", min_size=1))
@example("    x")
@example("1. x")
@example("&amp; &#35; <1@a.b>")
def test_any_text_that_opens_a_sentence_survives_markdown(text):
    sentence = f"{text} leads"
    _, inline, _ = MARKDOWN.parse(escaping.markdown(sentence))
    assert [(c.type, c.content) for c in inline.children] == [("text", escaping.plain(sentence))]


@pytest.mark.parametrize("text", ["0:44.0", "1:02:03", "<0.001", "a_b", "R&D", "12:04 UTC", "-1.5"])
def test_markdown_leaves_harmless_text_alone(text):
    assert escaping.markdown(text) == text


@pytest.mark.slow
def test_the_latex_document_compiles_in_korean_with_every_name(hostile, tmp_path):
    source = hostile.report(format="latex", language="ko")

    text = compiled(tmp_path, source)

    assert source.count(r"\begin{axis}") > 15
    for name in [*HOSTILE, *SCRIPTS[:2], SCRIPTS[3], CORPUS, "결론"]:
        assert squeezed(name) in text
    # A PDF holds Arabic as shaped glyphs in the order of the page; none of them was missing.
    assert rf"\inscript{{Arabic}}{{{SCRIPTS[2]}}}" in source


@pytest.mark.slow
def test_a_bare_table_compiles_in_somebody_elses_paper(protocols, tmp_path):
    tables = protocols.report("holdout", format="latex", table="results")
    paper = r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs,array}"

    text = compiled(tmp_path, f"{paper}\\begin{{document}}\n{tables}\\end{{document}}", "pdflatex")

    rates = protocols.sql("select dir from open_set_summary where run = 'holdout'")[0].to_pylist()
    assert all(f"{100 * rate:.1f}%(" in text for rate in rates)
    assert "Table2:Rulestrict" in text


@pytest.mark.parametrize("folder", ["/home/private/", "C:\\Users\\private\\", "~/private/"])
def test_local_folders_stay_out_of_reports(protocols, tmp_path, folder):
    store = Store(shutil.copy(protocols.path, tmp_path))
    store.sql("update models set source = ? || model || '.onnx'", [folder], write=True)
    store.sql("update models set source = 'maker/weak' where model = 'weak'", write=True)
    store.sql("update segments set listed_path = ? || name || '.wav'", [folder], write=True)

    report = store.report("holdout", format="json")

    assert "private" not in report
    assert '"…/good.onnx"' in report
    assert '"maker/weak"' in report
    assert re.search(r'"…/s\d+/[ab]\.wav"', report)


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("t.html.j2", "<b>{{ '<i>' }}</b>{{ '<i>' | raw }}", "<b>&lt;i&gt;</b><i>"),
        ("t.tex", r"\emph{ {{- '5% & x' -}} }", r"\emph{5\% \& x}"),
        ("t.md", "*{{ '*a*' }}*", r"*\*a\**"),
        ("t.csv", "{{ '=1,2' }},{{ -0.5 }}", '"\'=1,2",-0.5'),
        ("t.json", """["{{ 'a"b' }}", {{ runs | tojson }}]""", r'["a\"b", ["pilot"]]'),
        ("t.j2", "{{ query('select count(*) as n from run_models where run = $run')[0].n }}", "3"),
        ("t.j2", "\ufeff{{ say('{x:pct}', x=0.25) }} 한 {{ tables[0].name }}", "25.0% 한 top1"),
    ],
)
def test_a_users_template_is_escaped_for_its_format(protocols, tmp_path, name, source, expected):
    (tmp_path / name).write_text(source, "utf-8")
    assert protocols.report("pilot", template=tmp_path / name) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ok\n{% if %}", "line 2"),
        ("{{ nothing }}", "'nothing' is undefined"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ query('select nope') }}", "nope"),
        ("{{ query('drop table runs') }}", "read-only"),
        ("{{ runs.__class__.__name__ }}", "unsafe"),
    ],
)
def test_a_faulty_template_is_named_and_writes_nothing(protocols, tmp_path, source, message):
    (template := tmp_path / "mine.j2").write_text(source)

    with pytest.raises(EvalstoreError, match=rf"(?s)mine\.j2.*{message}"):
        protocols.report("pilot", template=template, output=tmp_path / "out.md")

    assert list(tmp_path.iterdir()) == [template]


def test_the_command_writes_by_extension_and_spares_its_template(protocols, store, cli, tmp_path):
    shutil.copy(protocols.path, store.path)
    (template := tmp_path / "mine.md").write_text("{{ runs[0] }}")

    cli("report", "pilot", "-o", tmp_path / "R.TEX")

    assert r"\documentclass" in (tmp_path / "R.TEX").read_text("utf-8")
    assert "no report format" in cli("report", "-o", tmp_path / "r.pdf", ok=False).output
    assert "is no file" in cli("report", "--template", tmp_path / "absent", ok=False).output
    assert "overwrite" in cli("report", "--template", template, "-o", template, ok=False).output
    assert cli("report", "--template", template).stdout == "leave-one-out"
