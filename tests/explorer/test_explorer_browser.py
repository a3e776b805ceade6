"""The explorer in Chromium: from the verdict to the diff, and its layouts."""

import pytest
import report_support
from explorer_support import MISLABELLED, TRUE_SPEAKER
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
# Whatever lies outside the window, unless it is in a table that scrolls; and the lowest contrast.
LAYOUT = """() => {
  const shown = [...document.querySelectorAll('body *')].filter(e => e.checkVisibility());
  const outside = shown.filter(e => !e.closest('.scroll > *, svg > *')
    && e.getBoundingClientRect().right > innerWidth + 1).map(e => e.outerHTML.slice(0, 80));
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => ((v / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour.startsWith('rgba') ? behind(e.parentElement) : light(colour);
  };
  const contrasts = shown.filter(e => e.textContent.trim())
    .map(e => light(getComputedStyle(e).color) / behind(e)).map(r => Math.max(r, 1 / r));
  return [outside, Math.min(...contrasts), behind(document.body)];
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = report_support.need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=report_support.QUIET)


@pytest.fixture
def page(browser, own):
    """On the first page. Afterwards, it must have logged nothing and asked no other address."""
    with own.store.explore(no_browser=True) as explorer:
        page, events, asked = browser.new_page(), [], []
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(str(happened)))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(explorer.url)
        yield page
        page.close()
    assert events == []
    assert all(url.startswith((explorer.url, "data:")) for url in asked)


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_from_the_verdict_to_a_played_error_to_a_fix_to_the_diff(page, own):
    page.get_by_role("link", name="leave-one-out").click()
    figure = page.locator("#verdict a").first
    shown = figure.inner_text()
    figure.click()
    expect(page.locator("#dir")).to_have_text(shown)

    page.locator("#slider").focus()
    page.keyboard.press("End")
    expect(page.locator("#dir")).to_have_text("0.0%")
    expect(page.locator("#slider")).to_be_focused()
    page.select_option("#far", "0.05")
    expect(page.locator("#dir")).to_have_text(shown)
    page.select_option("#size", "5")
    expect(page.locator("#stored")).to_contain_text("For a gallery of 5,")

    page.locator("#errors a").first.click()
    page.wait_for_load_state()
    assert page.locator("figcaption", has_text="Enrolment").count() == 8
    assert page.locator("figcaption", has_text="Degraded").count() == 2
    assert all(image.evaluate("e => e.naturalWidth") for image in page.locator("figure img").all())
    for key in "12":
        page.keyboard.press(key)
        player = page.locator(f"audio[data-key='{key}']")
        # Polled from here, as the content security policy forbids Playwright's own polling.
        expect(player).to_have_js_property("duration", 2)
        expect(player).to_have_js_property("ended", True)

    page.get_by_role("link", name="Review", exact=True).click()
    page.locator("#queue a", has_text=MISLABELLED).click()
    page.wait_for_load_state()
    for key, said in (("b", "is left out"), ("f", "is fine")):
        press(page, key)
        expect(page.locator("[data-key=u]")).to_contain_text(f"{MISLABELLED} {said}")
        press(page, "u")
    press(page, "j")
    assert MISLABELLED not in page.locator("#item h2 ~ .columns figure").first.inner_text()
    press(page, "k")
    page.keyboard.press("n")
    page.keyboard.type(TRUE_SPEAKER)
    press(page, "Enter")
    [made] = own.store.fix_list().to_pylist()
    assert (made["segment"], made["other_speaker"]) == (MISLABELLED, TRUE_SPEAKER)

    page.locator("#again").click()
    expect(page.locator("h1")).to_have_text("From leave-one-out to leave-one-out-2")
    expect(page.locator("#changes")).to_contain_text(MISLABELLED)
    expect(page.locator("#flips")).to_contain_text("now right")


def test_every_page_is_readable_on_a_phone_on_a_wide_screen_and_in_the_dark(page, own):
    own.store.fix_relabel(MISLABELLED, TRUE_SPEAKER)
    own.evaluate_again("leave-one-out")
    top = page.url
    links = [to.removeprefix(own.top) for each in own.crawl() for to, _ in each.links()]
    addresses = {to.partition("?")[0] if "run?" not in to else to[:16]: to for to in links}
    addresses["diff"] = "diff?run=leave-one-out&other=leave-one-out-2"
    assert len(addresses) >= 15
    for address in addresses.values():
        page.goto(top + address)
        page.locator("summary").click()
        for width, scheme in ((390, "light"), (390, "dark"), (1400, "light"), (1400, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            outside, contrast, background = page.evaluate(LAYOUT)
            assert outside == [], (address, width)
            assert contrast >= 4.5, (address, scheme)
            assert (background < 0.1) == (scheme == "dark")
