"""Who may ask, what is served, and stores that lack something."""

import io
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import generated
import numpy as np
import pytest
import soundfile
from explorer_support import MISLABELLED, ORIGIN, Visitor
from report_support import CORPUS, HOSTILE, RUN

from evalstore import EvalstoreError, Store
from evalstore.embed import Plugin

CLIP = {"corpus": "voices", "segment": MISLABELLED}


def test_nothing_is_served_without_the_token_or_to_another_host(voices):
    token = voices.gate.token
    for path in (
        "/",
        "/static/explorer.js",
        f"/{token[:-1]}/",
        f"/{token}x/",
        f"/x/{token}/",
        "/é",
    ):
        response = voices.client.get(path)
        assert (response.status_code, token in response.text) == (403, False)
    for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid:80"):
        assert voices.client.get(voices.top, headers={"Host": host}).status_code == 403
    response = voices.client.get(voices.top, headers={"Host": "127.0.0.1:9000"})
    assert response.status_code == 200
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert token != Visitor(voices.store).gate.token


def test_the_browsers_address_works_once(voices):
    ticket = f"/{voices.gate.ticket()}"
    assert voices.client.get(ticket).location == voices.top
    assert voices.client.get(ticket).status_code == 403


def test_a_write_needs_the_pages_own_origin(own):
    form = {"mark": "bad", **CLIP}
    for origin in (None, "null", "http://example.invalid", f"{ORIGIN}:81"):
        headers = {"Origin": origin} if origin else {}
        assert own.client.post(f"{own.top}fix", data=form, headers=headers).status_code == 403
    own.get("fix", 405, **form)
    assert not len(own.store.fix_list())
    own.post("fix", **form)
    assert len(own.store.fix_list()) == 1


def test_the_server_is_on_loopback_and_holds_neither_the_store_nor_its_port(own):
    with own.store.explore(no_browser=True) as explorer:
        address = urlsplit(explorer.url)
        assert explorer._server.socket.getsockname() == ("127.0.0.1", address.port)
        connection = HTTPConnection(address.netloc)
        connection.request("GET", address.path)
        assert b"leave-one-out" in connection.getresponse().read()
        write = "import sys, evalstore; evalstore.Store(sys.argv[1]).drop('run', 'talk')"
        subprocess.run([sys.executable, "-c", write, own.store.path], check=True, timeout=50)
        with pytest.raises(EvalstoreError, match=f"Port {address.port} cannot be used"):
            own.store.explore(port=address.port, no_browser=True)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", address.port))


def test_a_missing_store_is_refused_at_once(cli):
    assert "There is no store" in cli("explore", "--no-browser", ok=False).stderr


def test_a_query_does_not_import_the_explorer(voices):
    script = "import sys; from evalstore.commands import main; "
    script += "main(standalone_mode=False); assert 'flask' not in sys.modules"
    words = ["--db", voices.store.path, "sql", "select 1"]
    subprocess.run([sys.executable, "-c", script, *words], check=True, capture_output=True)


def test_a_busy_store_is_said_to_be_busy(own):
    hold = "import sys, evalstore\nwith evalstore.Store(sys.argv[1]).db.write():\n"
    hold += "    print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, own.store.path], **pipes) as holder:
        holder.stdout.readline()
        assert f"PID {holder.pid}" in own.get("", 503).text
        assert "Nothing was changed" in own.post("fix", 503, mark="bad", **CLIP).text
    assert "leave-one-out" in own.get("").text


def test_a_sound_is_the_listed_stretch_and_a_twin_is_what_the_model_heard(own):
    sql = "from windows where segment = ? and seconds = 2 order by start_s desc limit 1"
    [w] = own.store.sql(sql, [MISLABELLED]).to_pylist()
    played, rate = soundfile.read(io.BytesIO(own.fetch("sound.wav", window=w["window_id"]).data))
    start = round(w["start_s"] * rate)
    np.testing.assert_allclose(played, soundfile.read(w["path"])[0][start:][: 2 * rate], atol=1e-4)
    assert own.fetch("sound.png", window=w["window_id"]).data.startswith(b"\x89PNG")

    def excerpt(windows):
        return np.column_stack([windows[:, 8000:8064], np.ones(len(windows))])

    noises = own.store.sql("select min(path) from condition_sources")[0][0].as_py()
    conditions = ["telephone", f"noise:10,from={Path(noises).parent}"]
    own.store.embed(
        Plugin(name="ear", embed=excerpt, version="1"),
        seconds=2,
        condition=conditions,
        costs="never",
    )
    sql = "from degraded_windows join embeddings using (window_id) where model = 'ear' "
    sql += "qualify row_number() over (partition by condition order by window_id) <= 3"
    twins = own.store.sql(sql).to_pylist()
    assert len(twins) == 6
    for twin in twins:
        played, _ = soundfile.read(
            io.BytesIO(own.fetch("sound.wav", window=twin["window_id"]).data)
        )
        heard = np.array(twin["vector"])
        np.testing.assert_allclose(played[8000:8064], heard[:-1] / heard[-1], atol=1e-4)


def test_only_listed_audio_with_its_hash_is_served(own, tmp_path):
    assert own.fetch("sound.wav", **CLIP).status_code == 200
    soundfile.write(private := tmp_path / "private.wav", np.sin(np.arange(80000)), 16000)
    os.mkfifo(pipe := tmp_path / "pipe.wav")
    assert own.fetch("sound.wav", corpus="voices", segment=private).status_code == 404
    for path, reason in ((private, "has changed"), (pipe, "is not on this machine")):
        own.store.sql("update segments set path = ?", [str(path)], write=True)
        for kind in ("wav", "png"):
            assert reason in own.get(f"sound.{kind}", 404, **CLIP).text
    own.get("sound.wav", 404, run="talk", file="talk", start=0, end=1e6)


@pytest.mark.parametrize(
    "wrong",
    [
        {"threshold": "nan"},
        {"far": "1"},
        {"far": "much"},
        {"page": "0"},
        {"size": "9" * 30},
        {"split": "7"},
        {"model": "other"},
        {"kind": "odd"},
        {"run": "other"},
    ],
)
def test_a_wrong_value_is_named(vectors, wrong):
    [name] = wrong
    assert name in vectors.get("open-set/errors", 400, **{"run": "holdout"} | wrong).text


def test_names_stay_text_and_lead_to_their_pages(store):
    names = [*HOSTILE, "a/b?c=d&e#f"]
    models = {HOSTILE[0]: 1.8, HOSTILE[6]: 2.0}
    generated.fill(store, names, models, name=CORPUS, languages=HOSTILE[:2])
    store.evaluate_open_set(RUN, enroll=4, far="10%")
    store.audit()
    visitor = Visitor(store)
    visitor.post("fix", mark="fine", corpus=CORPUS, speakers=names[:2], note=HOSTILE[0])
    pages = visitor.crawl()
    assert all(any(name in page.text for page in pages) for name in names)
    for markup in ("<script>", "<img src=x", "<b>bold", "<i>", "<u>"):
        assert not any(markup in page.html for page in pages)
    for query in visitor.get("open-set/disagree", run=RUN).queries():
        store.sql(query)


def test_a_copy_without_names_audio_or_vectors_has_all_but_playing(voices, tmp_path):
    renamed = Store(voices.store.export(tmp_path / "renamed.duckdb", anonymize=True))
    sent = Store(renamed.export(tmp_path / "sent.duckdb", no_embeddings=True))
    sent.path.chmod(0o444)
    before, visitor = sent.db.state(), Visitor(sent)
    pages = visitor.crawl()
    assert sum("The audio is not on this machine" in page.text for page in pages) >= 4
    assert not any(page.sounds() for page in pages)
    assert sent.db.state() == before
    for page in (visitor.get, voices.get):
        assert page("open-set/errors", run="leave-one-out").total == wrong_decisions(voices.store)


def wrong_decisions(store):
    sql = "from errors where rule = 'combined' and model = (select model from verdicts)"
    return len(store.sql(sql))


def test_a_store_with_no_run_says_what_to_do(store):
    generated.add_corpus(store, 3)
    assert "evalstore report" in Visitor(store).crawl()[0].text
