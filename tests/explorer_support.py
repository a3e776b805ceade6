"""A client that reads the explorer's pages, and small stores to explore."""

import html
import re
import shutil
from functools import cache
from urllib.parse import urlencode

import generated
import numpy as np
import soundfile
from conversations import converse
from werkzeug.test import Client

from evalstore import Store
from evalstore.etl.voices import RATE, write_corpus
from evalstore.explorer.app import create_app
from evalstore.explorer.guards import Guard

ORIGIN = "http://localhost"
# A clip of the last speaker's, in the first one's folder.
MISLABELLED, TRUE_SPEAKER = "s01/a/stray.wav", "s10"


class Page:
    def __init__(self, response):
        self.status, self.html = response.status_code, response.text
        self.text = plain(self.html.partition('<details class="sql">')[0])

    def __getitem__(self, name):
        """The text of the element with that id."""
        return plain(re.search(rf'(?s)<(\w+)[^>]* id="{name}"[^>]*>(.*?)</\1>', self.html)[2])

    def rows(self, name):
        body = re.search(rf'(?s)<table id="{name}">.*?<tbody>(.*?)</tbody>', self.html)
        rows = re.findall(r"(?s)<tr.*?</tr>", body[1]) if body else []
        return [[plain(cell) for cell in re.findall(r"(?s)<td.*?</td>", row)] for row in rows]

    def links(self, part=""):
        """The address and text of each link whose address holds that."""
        found = re.findall(r'(?s)<a href="([^"]*)"[^>]*>(.*?)</a>', self.html)
        return [(html.unescape(to), plain(text)) for to, text in found if part in to]

    def sounds(self):
        return [html.unescape(to) for to in re.findall(r'<audio src="([^"]*)"', self.html)]

    def queries(self):
        return [html.unescape(sql) for sql in re.findall(r"(?s)<pre>(.*?)</pre>", self.html)]

    @property
    def total(self):
        found = re.search(r"of ([\d,]+)", self["total"])
        return int(found[1].replace(",", "")) if found else 0


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


class Visitor:
    def __init__(self, store):
        self.store, self.app = store, create_app(store.path)
        self.gate = Guard(self.app)
        self.client, self.top = Client(self.gate), f"/{self.gate.token}/"

    def fetch(self, address, **values):
        address = address if address.startswith("/") else self.top + address
        return self.client.get(address + (f"?{urlencode(values)}" if values else ""))

    def get(self, address, status=200, **values):
        page = Page(self.fetch(address, **values))
        assert page.status == status, (address, page.text)
        return page

    def post(self, address, status=200, **form):
        sent = {"data": form, "headers": {"Origin": ORIGIN}, "follow_redirects": True}
        page = Page(self.client.post(self.top + address, **sent))
        assert page.status == status, page.text
        return page

    def evaluate_again(self, run):
        self.post("again", run=run)
        assert self.app.config["REPEATER"].job.ended.wait(300)
        return Page(self.client.get(f"{self.top}again", follow_redirects=True))

    def crawl(self):
        """Follow links from the first page: one for each page, run and set of parameters."""
        waiting, pages = [self.top], {}
        while waiting:
            address = waiting.pop()
            run = re.search(r"run=[^&]*", address)
            kind = address.partition("?")[0], run and run[0], *re.findall(r"(\w+)=", address)[-1:]
            if kind not in pages:
                pages[kind] = page = self.get(address)
                waiting += [to for to, _ in page.links()]
        return list(pages.values())


def copy(store, folder):
    return Store(shutil.copy(store.path, folder))


@cache
def vectors(folder):
    """Runs of generated vectors, named as their protocols. Model weak fails on some windows."""
    store = Store(folder / "explored.duckdb")
    generated.fill(store, 40, {"good": 1.1}, languages=("en", "ko"))
    windows = generated.planned(store)
    weak = generated.voices(windows, 1.6, seed=1)
    weak[::37] = 0
    generated.add_model(store, "weak", windows, weak)
    store.evaluate_open_set(far="5%", enroll=4)
    store.evaluate_open_set("smaller", far="5%", enroll=4, gallery_size=10, models="good")
    store.evaluate_open_set(far="5%", enroll=4, splits=2)
    for protocol in ("clean", "large-gallery"):
        store.evaluate_open_set(protocol=protocol, known=12, unknown=6, enroll=4, far="5%")
    store.evaluate_open_set(protocol="pilot")
    return store


@cache
def voices(folder):
    """Generated voices with one wrong label, and a run of every kind."""
    folder = folder / "explored"
    write_corpus(folder / "whole", speakers=10)
    for file in sorted((folder / "whole").rglob("*.flac")):
        speaker = folder / "voices" / f"s{file.parents[1].name[-2:]}"
        session = speaker / "ab"[(speaker / "a").exists()]
        session.mkdir(parents=True, exist_ok=True)
        for number, clip in enumerate(np.split(soundfile.read(file)[0][: 16 * RATE], 4)):
            soundfile.write(session / f"{number}.wav", clip, RATE)
    (folder / "voices" / TRUE_SPEAKER / "a" / "0.wav").rename(folder / "voices" / MISLABELLED)
    (folder / "noises").mkdir()
    for number in range(3):
        noise = np.random.default_rng(number).normal(0, 0.1, 3 * RATE)
        soundfile.write(folder / "noises" / f"{number}.wav", noise, RATE)

    store = Store(folder / "voices.duckdb")
    store.ingest(folder / "voices", synthetic=True)
    conditions = ["telephone", f"noise:10,from={folder / 'noises'}"]
    store.embed("mfcc", "ltas", seconds=2, condition=conditions, costs="never")
    store.evaluate_open_set(far="5%", enroll=4)
    store.trials("pairs", targets=10, impostors=20)
    store.embed("mfcc", "ltas", trials="pairs", costs="never")
    store.evaluate_verification(resamples=100, slices="session")
    store.audit("mfcc")

    clips = {name: sorted((folder / "voices" / name).rglob("*.wav")) for name in ("s02", "s03")}
    (folder / "truth.rttm").write_text(converse(folder / "talk.wav", clips, seed=1))
    store.ingest(folder / "truth.rttm", as_="rttm")
    for count in (1, 2):
        how = {"speech": "truth", "speakers": count, "name": f"as-{count}"}
        store.diarize(folder / "talk.wav", model="mfcc", **how)
    store.evaluate_diarization("talk", reference="truth", system=["as-1", "as-2"])
    return store
