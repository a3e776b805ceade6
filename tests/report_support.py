"""Stores to report on, made once and never changed, and the programs that read reports."""

import shutil
from functools import cache

import generated
from needs import missing

from evalstore import Store

SCRIPTS = ["김민준 화자", "さくら山田", "محمد علي", "Дмитрий"]
HOSTILE = [
    '<script>alert("x")</script><img src=x onerror=alert(1)>',
    "</text></svg></code></pre><b>bold</b> &amp;",
    r"\input{nowhere} $x^2_y$ 50% #1 & ~ }{ ^^M",
    "=1+1",
    "@SUM(A1), \"two\" 'cells'",
    "**b** _i_ `c` [l](x) | ~~s~~ www.example.invalid :smile:",
    "{{ 7 * 7 }} {model} $run",
    "[1] -- x",
]
RUN = "<i>r</i> 'q' $run \\x\t% *a*"
CORPUS = "<u>c</u> _d_ {e} #"
# Chromium without its own networking.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def need(program):
    """The program's path."""
    if (path := shutil.which(program)) is None:
        missing(f"needs {program}, which scripts/system-packages installs")
    return path


def add_costs(store):
    store.sql(
        "insert into model_costs (model, hardware, device, real_time_factor, ms_per_4s_window) "
        "select model, 'A CPU', 'cpu', 0.01 * n, 40 * n "
        "from (select model, row_number() over (order by model) as n from models)",
        write=True,
    )


@cache
def every_protocol(folder):
    """Five runs, named as their protocols, of two trained models and an untrained one."""
    store = Store(folder / "protocols.duckdb")
    generated.fill(store, 48, {"good": 0.9, "weak": 1.5}, languages=("en", "ko"), seconds=(2, 4))
    windows = generated.planned(store)
    generated.add_model(store, "blank", windows, generated.voices(windows, 9), "untrained")
    add_costs(store)
    store.evaluate_open_set(protocol="holdout", splits=3, enroll=4)
    for protocol in ("clean", "large-gallery"):
        store.evaluate_open_set(protocol=protocol, known=12, unknown=6, enroll=4)
    store.evaluate_open_set(protocol="pilot")
    store.evaluate_open_set(enroll=4, far=0.05)
    return store


@cache
def hostile(folder):
    """Runs RUN, pilot and leave-one-out, with awkward names for all that a user can name."""
    store = Store(folder / "hostile.duckdb")
    names = [*HOSTILE, *SCRIPTS]
    models = {name: 1.2 + number / 10 for number, name in enumerate([*HOSTILE[:4], *SCRIPTS[::2]])}
    speakers = [*names, *(f"{name} 2" for name in names)]
    generated.fill(store, speakers, models, name=CORPUS, languages=HOSTILE[5:7])
    add_costs(store)
    store.evaluate_open_set(RUN, protocol="holdout", splits=2, enroll=4)
    store.evaluate_open_set(protocol="pilot", known=23, models=HOSTILE[0])
    store.evaluate_open_set(enroll=4, far=0.05, baseline=HOSTILE[1])
    return store


@cache
def thirty_models(folder):
    """The default run of thirty models, of which the last five are near chance."""
    store = Store(folder / "thirty.duckdb")
    models = {f"model-{n:02}": 0.9 + n / 25 if n < 25 else 50 + n for n in range(30)}
    generated.fill(store, 24, models, languages=("en", "ko"))
    store.evaluate_open_set(enroll=4, far=0.05)
    return store
