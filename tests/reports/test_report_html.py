"""The HTML report in a browser, and the figures behind its charts."""

import re
from itertools import pairwise

import generated
import numpy as np
import pytest
import report_support
from playwright.sync_api import sync_playwright
from report_support import CORPUS, HOSTILE, RUN, SCRIPTS
from scipy.stats import norm

from evalstore.reports.charts import lay_out
from evalstore.reports.svg import Plotter
from evalstore.reports.wording import Wording

ONE_SPLIT = {"dir_by_length", "dir_far", "det", "top1_by_length", "scores", "differences", "cost"}
CHARTS = {
    "leave-one-out": {"points", "growth", "lengths", "cmc", "det", "scores", "differences", "cost"},
    "holdout": ONE_SPLIT - {"top1_by_length"} | {"sweep", "spread", "growth"},
    "clean": ONE_SPLIT | {"growth"},
    "large-gallery": ONE_SPLIT | {"growth"},
    "pilot": {"top1_by_length", "scores"},
}
HEADLINE = "run = 'holdout' and model = 'weak' and seconds = 4 and n_enroll = 4 and split = 0"


@pytest.fixture(scope="module")
def protocols(tmp_path_factory):
    return report_support.every_protocol(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def charts(protocols, tmp_path_factory):
    """Each run's charts by name, with the rows that their shown SQL gives."""
    template = tmp_path_factory.mktemp("charts") / "list.j2"
    template.write_text(
        "{% for b in blocks if b.kind == 'chart' %}"
        "{{ b.result.run }}\0{{ b.result.name }}\0{{ b.result.sql | raw }}\1{% endfor %}"
    )
    found = {}
    for entry in protocols.report(format="html", template=template).split("\1")[:-1]:
        run, name, sql = entry.split("\0")
        found.setdefault(run, {})[name.rpartition("/")[2]] = protocols.sql(sql).to_pylist()
    return found


@pytest.fixture(scope="module")
def browser():
    chromium = report_support.need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=report_support.QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report, and check afterwards that it logged nothing and asked for nothing."""
    page, file, events = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: events.append(request.url))

    def open_report(store, *runs):
        store.report(*runs, output=file)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [file.as_uri()]


@pytest.mark.slow
def test_all_protocols_open_offline_and_fit_a_desktop_a_phone_and_paper(protocols, visit):
    page = visit(protocols)

    assert page.locator("h1").all_inner_texts() == [
        f"Open-set identification: run {run}" for run in CHARTS
    ]
    assert page.locator("h1 + h2").all_inner_texts() == len(CHARTS) * ["Verdict"]
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'; style-src 'unsafe-inline'; img-src data:;")
    assert page.locator("figure").count() == sum(map(len, CHARTS.values()))
    ids = page.eval_on_selector_all("[id]", "all => all.map(e => e.id)")
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page.content())) <= set(ids)

    folded = page.locator("details.rows table").first
    assert not folded.is_visible()
    page.emulate_media(media="print")
    assert folded.evaluate("table => table.checkVisibility()")
    page.emulate_media(media="screen")

    page.eval_on_selector_all("details", "all => all.forEach(e => e.open = true)")
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert min(page.eval_on_selector_all("svg", "all => all.map(e => e.clientWidth)")) > 250


@pytest.mark.slow
def test_names_stay_text_and_copied_sql_gives_the_table(visit, tmp_path_factory):
    store = report_support.hostile(tmp_path_factory.getbasetemp())
    page = visit(store)

    assert page.locator("script, img, b, u, h1 *, .legend bdi *, td bdi *").count() == 0
    assert {*HOSTILE, *SCRIPTS} <= set(page.locator("td").all_text_contents())
    assert {*HOSTILE[:4], SCRIPTS[0]} <= set(page.locator(".legend li").all_text_contents())
    assert {*HOSTILE[:4], SCRIPTS[0]} <= set(page.locator(".panel p").all_text_contents())
    assert CORPUS in page.inner_text("main")
    assert page.locator("h1").nth(1).inner_text().endswith(RUN.replace("\t", r"\t"))
    shown = page.eval_on_selector_all(
        "section.table",
        "all => all.map(e => "
        "[e.querySelector('code').textContent, e.querySelector('tbody').rows.length])",
    )
    assert len(shown) > 15
    assert [store.sql(sql).num_rows for sql, _ in shown] == [rows for _, rows in shown]


@pytest.mark.slow
def test_names_on_an_axis_stay_text(browser):
    names = ['<b id="x">1.23456</b>', r"$\frac{a$ & b", *SCRIPTS]
    rows = [{"mark": "box", "x": 0, "x_end": 90, "y": name} for name in names]
    drawing = lay_out({"x": {"scale": "clock"}, "y": {"scale": "category"}}, rows, Wording("en"))
    page = browser.new_page()

    page.set_content(Plotter().svg(drawing.panels[0], drawing))

    assert {*names, "1:30"} <= set(page.locator("text").all_text_contents())


CUT = """all => all.filter(e => e.scrollWidth > e.clientWidth + 1
    || e.getBoundingClientRect().right > document.documentElement.clientWidth).length"""
BRIGHTNESS = """e => ['color', 'backgroundColor'].map(
    key => getComputedStyle(e)[key].match(/\\d+/g).slice(0, 3).reduce((a, b) => a + +b, 0) / 765)"""


@pytest.mark.slow
def test_thirty_models_are_readable_on_a_desktop_a_phone_paper_and_in_the_dark(
    visit, tmp_path_factory
):
    page = visit(report_support.thirty_models(tmp_path_factory.getbasetemp()))
    page.eval_on_selector_all("details.rows", "all => all.forEach(e => e.open = true)")

    for media, width in [("screen", 1280), ("screen", 1000), ("screen", 390), ("print", 688)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        verdict = page.locator("main > ul").first.bounding_box()
        assert verdict["y"] + verdict["height"] < 800, width
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.eval_on_selector_all(".scroll", CUT) == 0, width

    for media, dark in [("screen", True), ("print", False)]:
        page.emulate_media(media=media, color_scheme="dark")
        ink, paper = page.eval_on_selector("body", BRIGHTNESS)
        assert (ink - paper if dark else paper - ink) > 0.7
        label = page.eval_on_selector("svg text", "e => getComputedStyle(e).fill")
        assert (int(re.search(r"\d+", label)[0]) > 128) == dark

    legends = page.eval_on_selector_all(
        "[data-chart$='/det'] .legend",
        "all => all.map(e => [...e.querySelectorAll('i')].map(key => key.style.color))",
    )
    assert [len(legend) for legend in legends] == 6 * [5]
    assert len({colour for legend in legends for colour in legend}) == 30


def test_lines_that_coincide_all_show_and_each_panel_keeps_the_target():
    rows = [{"model": f"m{n}", "x": x, "y": 1} for n in range(12) for x in (0, 1)]
    rows.append({"model": None, "mark": "vertical", "x": 0.5})

    drawing = lay_out({"x": {}, "y": {}, "series": "{model}"}, rows, Wording("en"))

    assert len({key.colour for key in drawing.legend}) == 12
    assert len(drawing.panels) == 3
    for panel in drawing.panels:
        *lines, target = panel.layers
        assert (len(lines), target.mark) == (4, "vertical")
        assert all(under.width - over.width > 0.8 for under, over in pairwise(lines))


def test_each_protocol_gets_the_charts_that_apply(charts):
    assert {run: set(found) for run, found in charts.items()} == CHARTS


def test_the_pilot_shows_no_error_rate(protocols):
    assert not re.search(r"\b(FAR|DIR|EER|DET)\b", protocols.report("pilot", format="html"))


def test_random_weights_are_always_marked_and_never_priced(protocols, charts):
    assert set(re.findall("blank.{0,17}", protocols.report("holdout", format="html"))) == {
        "blank (random weights)"
    }
    assert [row["model"] for row in charts["holdout"]["cost"]] == ["good", "weak"]


def probes(store):
    table = store.sql(f"from top_matches where {HEADLINE} and part = 'test'")
    return [table[name].to_numpy() for name in ("score", "enrolled", "correct")]


def test_dir_against_far_is_the_best_that_any_threshold_reaches(protocols, charts):
    score, enrolled, correct = probes(protocols)
    reached = [
        ((score[~enrolled] >= t).mean(), (correct & (score >= t)).sum() / enrolled.sum())
        for t in score
    ]
    line = [r for r in charts["holdout"]["dir_far"] if (r["model"], r["mark"]) == ("weak", "line")]

    corners = {row["x"]: row["y"] for row in line}

    assert len(corners) > 20
    for far, rate in corners.items():
        assert rate == pytest.approx(max(d for f, d in reached if f <= far + 1e-12))
    assert all(a["x"] == b["x"] or a["y"] == b["y"] for a, b in pairwise(line))


def test_score_histograms_are_numpys_with_the_deployed_threshold(protocols, charts):
    score, enrolled, _ = probes(protocols)
    rows = [row for row in charts["holdout"]["scores"] if row["model"] == "weak"]

    for series, chosen in (("known", enrolled), ("unknown", ~enrolled)):
        counts, edges = np.histogram(score[chosen], 40, (score.min(), score.max()))
        bars = [(row["x"], row["y_end"]) for row in rows if row["series"] == series]
        expected = np.c_[edges[:-1], counts / chosen.sum()][counts > 0]
        np.testing.assert_allclose(bars, expected)
    rule = protocols.sql(f"select threshold from run_rules where {HEADLINE} and rule = 'strict'")
    assert [row["x"] for row in rows if row["mark"] == "vertical"] == rule[0].to_pylist()


def test_every_pair_of_the_sweep_lies_in_a_cell_of_its_own_class(protocols, charts):
    cells = charts["holdout"]["sweep"]
    pairs = protocols.sql(f"from threshold_sweep where {HEADLINE.replace('weak', 'good')}")

    assert {cell["mark"] for cell in cells} == {"box"}
    assert pairs.num_rows > 5000
    for pair in pairs.to_pylist():
        t, m = pair["threshold"], pair["margin"]
        [name] = [
            c["series"] for c in cells if c["x"] <= t < c["x_end"] and c["y"] <= m <= c["y_end"]
        ]
        if pair["far"] > 0.01:
            assert name == "FAR over target"
        else:
            low, high = map(int, re.findall(r"\d+", name))
            assert low - 1e-9 <= 100 * pair["dir"] <= high


def test_scales_place_values_and_put_a_rate_of_zero_on_the_edge():
    rows = [{"x": x, "y": y} for x, y in [(0, 1), (0.001, 0.2), (0.1, 0.01), (1, 0)]]
    plot = {"x": {"scale": "log-percent"}, "y": {"scale": "probit"}}

    [panel] = lay_out(plot, rows, Wording("en")).panels

    (left, _), (bottom, top) = panel.x.limits, panel.y.limits
    expected = [(left, top), (-3, norm.ppf(0.2)), (-1, norm.ppf(0.01)), (0, bottom)]
    np.testing.assert_allclose(panel.layers[0].paths[0], expected)
    assert panel.x.ticks == {-3: "0.1%", -2: "1%", -1: "10%", 0: "100%"}
    assert list(panel.y.ticks) == pytest.approx(norm.ppf([0.01, 0.05, 0.2]))


def test_rates_that_are_all_zero_get_no_negative_ticks():
    plot = {"x": {}, "y": {"scale": "percent"}}
    [panel] = lay_out(plot, [{"x": 1, "y": 0}, {"x": 2, "y": 0}], Wording("en")).panels
    assert min(panel.y.ticks) == 0


@pytest.mark.parametrize("kind", ["trained", "untrained"])
@pytest.mark.slow
def test_perfect_constant_and_failing_models_are_drawn(store, visit, kind):
    generated.add_corpus(store, 12)
    windows = generated.planned(store)
    perfect = generated.voices(windows, 0)
    failing = perfect * (windows["position"] < 3)[:, None]
    for name, vectors in {
        "perfect": perfect,
        "constant": perfect * 0 + 1,
        "fails": failing,
    }.items():
        generated.add_model(store, name, windows, vectors, kind)
    store.evaluate_open_set(protocol="holdout", splits=2, enroll=4)

    page = visit(store)

    assert page.locator("figure").count() == 8
    assert not re.search(r"\b(nan|inf|None)\b", page.content() + store.report(format="latex"))
