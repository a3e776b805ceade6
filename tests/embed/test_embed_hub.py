"""Fetching models, against a small hub that each test serves on loopback."""

import hashlib
import json
import re
import shutil
import socket
import sys
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import urlparse

import checkpoints
import pytest
from click.testing import CliRunner
from embed_support import PLAN_WORDS, load, rows, with_shared_corpus
from huggingface_hub import close_session, constants

from evalstore import EvalstoreError
from evalstore.commands import main
from evalstore.embed import downloads
from evalstore.embed.diarization.pyannote import Pipeline
from evalstore.embed.registry import PUBLISHED
from evalstore.embed.spec import parse

FILE = "voxceleb_resnet34_LM.onnx"


class Hub(BaseHTTPRequestHandler):
    """One repository of any name, with like ``files``. Its ``commits`` are oldest first.

    Each of its ``hiccups`` spoils one request whose method and path hold the words given.
    """

    def do_GET(self):
        path, commits = urlparse(self.path).path, self.server.commits
        self.server.asked.append(path)
        commit = next((each for each in commits if each in path), list(commits)[-1])
        data, files = commits[commit], self.server.files
        digest = hashlib.sha1(data).hexdigest()
        status, headers = 200, {"X-Repo-Commit": commit, "ETag": f'"{digest}"'}
        if path.endswith("/oss/tree"):
            data = self.server.index
        elif "/tree/" in path:
            data = json.dumps(
                [{"type": "file", "path": f, "size": len(data), "oid": digest} for f in files]
            )
        elif path.startswith("/api/"):
            data = json.dumps(
                {"id": "a/b", "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            )
        if self.server.refusal and self.server.refusal[0] in path:
            _, status, code = self.server.refusal
            headers, data = {"X-Error-Code": code}, "refused"
        for words, hiccup in self.server.hiccups:
            if words in f"{self.command} {path}":
                self.server.hiccups.remove((words, hiccup))
                if hiccup == "hang up":
                    return
                if isinstance(hiccup, float):
                    self.server.ended.wait(hiccup)
                else:
                    (status, headers), data = hiccup, "later"
                break
        data = data.encode() if isinstance(data, str) else data
        self.send_response(status)
        for header in (headers | {"Content-Length": str(len(data))}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        checkpoints.small_onnx(tmp_path)
        server.commits = {"a" * 40: (tmp_path / "small.onnx").read_bytes()}
        server.asked, server.refusal, server.files = [], None, [FILE]
        server.hiccups, server.ended = [], threading.Event()
        server.handle_error = lambda *_: None  # A client that has left breaks the pipe.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.ended.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The library's default settings, whatever this machine sets. Pauses are noted, not taken."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=time.monotonic)
    monkeypatch.setattr(downloads, "time", clock)
    return taken


@pytest.fixture
def run(store, tmp_path, monkeypatch):
    """Embed with an empty cache and the hub at a port. Gives the exit status and stderr."""
    with_shared_corpus(store)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    look_up = socket.getaddrinfo

    def embed(port, *words):
        def only_this_hub(*address, **options):
            if address[:2] != ("127.0.0.1", port):
                pytest.fail(f"the hub's client tried to reach {address[:2]}")
            return look_up(*address, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_this_hub)
        endpoint, files = f"http://127.0.0.1:{port}", constants.HUGGINGFACE_CO_URL_TEMPLATE
        files = files.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        words = ["--db", str(store.path), "embed", *PLAN_WORDS, "--costs=never", *words]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        return result.exit_code, result.stderr

    close_session()
    yield embed
    close_session()


def test_a_published_model_stays_at_the_revision_that_it_began_with(hub, run, store, tmp_path):
    assert run(hub.server_port, "wespeaker", "--probes=2")[0] == 0
    query = "select revision, licence, training_data from models"
    assert rows(store, query) == [("a" * 40, "CC-BY-4.0", ["VoxCeleb2"])]
    checkpoints.small_onnx(tmp_path, seed=1)
    hub.commits["b" * 40] = (tmp_path / "small.onnx").read_bytes()
    hub.asked.clear()
    assert run(hub.server_port, "wespeaker")[0] == 0
    assert hub.asked == []
    assert "differs in weights" in run(hub.server_port, "wespeaker,revision=main")[1]
    assert run(hub.server_port, "newer=wespeaker")[0] == 0
    assert rows(store, "select revision from models where model = 'newer'") == [("b" * 40,)]


def test_the_cache_serves_when_the_hub_does_not(hub, run, pauses):
    assert run(hub.server_port, "first=onnx:me/mine")[0] == 0
    hub.refusal = ("/", 503, "Down")
    status, notes = run(hub.server_port, "second=onnx:me/mine")
    assert (status, pauses) == (0, [])
    assert "me/mine comes from the cache, as the server is out of order (HTTP 503)" in notes


def test_a_cache_with_only_some_files_is_not_taken_for_the_repository(hub, run, tmp_path):
    hub.files.append("other.onnx")
    repository = tmp_path / "cache" / "models--me--mine"
    (repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    shutil.copy(tmp_path / "small.onnx", repository / "snapshots" / ("a" * 40) / FILE)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    assert "Choose one with ,file=NAME" in run(hub.server_port, "mine=onnx:me/mine")[1]


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (("/resolve/", 403, "GatedRepo"), "gated"),
        (("/", 401, "RepoNotFound"), "no such repository"),
        (("/", 403, "Blocked"), "refused (HTTP 403)"),
    ],
)
def test_a_refusal_says_how_to_use_a_local_copy(refusal, cause, hub, run, store, pauses):
    hub.refusal = refusal
    status, message = run(hub.server_port, "wespeaker")
    assert (status, pauses) == (1, [])
    assert cause in message
    assert "evalstore embed my-wespeaker=onnx:/path/to/copy" in message
    assert rows(store, "from models") == []


def test_a_slow_reply_is_awaited_for_as_long_as_the_library_is_told(hub, run, pauses, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 60)
    hub.hiccups = [("/api/", 6.0)]
    assert run(hub.server_port, "wespeaker")[0] == 0
    assert (hub.hiccups, pauses) == ([], [])


@pytest.mark.parametrize("step", ["/api/", "/tree/", "HEAD /", "GET /Wespeaker"])
@pytest.mark.parametrize("hiccup", [(429, {}), (503, {}), "hang up", 600.0], ids=str)
def test_one_failure_at_any_step_is_outlived(step, hiccup, hub, run, store, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.5)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    hub.hiccups = [(step, hiccup)]
    began = time.monotonic()
    assert run(hub.server_port, "wespeaker")[0] == 0
    assert time.monotonic() - began < 300
    assert hub.hiccups == []
    assert rows(store, "select revision from models") == [("a" * 40,)]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Retry-After": "30"}, (0, [30])),
        ({"RateLimit": '"api";r=0;t=55'}, (0, [55])),
        ({"Retry-After": "86400"}, (1, [])),
    ],
)
def test_the_pause_is_the_one_asked_for_unless_too_long(headers, expected, hub, run, pauses):
    hub.hiccups = [("/api/", (429, headers))]
    status, message = run(hub.server_port, "wespeaker")
    assert (status, pauses) == expected
    assert "too many requests (HTTP 429)" in message


@pytest.mark.parametrize(
    ("listening", "cause"), [(False, "connection failed.*refused"), (True, "HF_HUB_ETAG_TIMEOUT")]
)
def test_no_network_ends_after_four_attempts(listening, cause, run, pauses, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        status, message = run(port.getsockname()[1], "wespeaker")
    assert (status, pauses) == (1, [1, 2, 4])
    assert re.search(f"cannot be fetched: .*{cause}", message.splitlines()[-1])


def test_slow_failures_get_fewer_attempts(pauses, monkeypatch):
    def fetch():
        raise TimeoutError

    monkeypatch.setattr(downloads.time, "monotonic", count(step=60).__next__)
    with pytest.raises(TimeoutError):
        downloads.retried("it", fetch)
    assert pauses == [1]


def test_offline_mode_asks_nobody(hub, run, pauses, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in run(hub.server_port, "wespeaker")[1]
    assert (hub.asked, pauses) == ([], [])


def test_a_socks_proxy_without_its_package_is_named(hub, run, pauses, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{hub.server_port}")
    assert "`pip install socksio`" in run(hub.server_port, "wespeaker")[1]
    assert (hub.asked, pauses) == ([], [])


@pytest.mark.toolkit
def test_a_pipeline_is_fetched_with_the_same_care(hub, run, pauses):
    hub.refusal = ("/resolve/", 403, "GatedRepo")
    run(hub.server_port, "wespeaker")
    with pytest.raises(EvalstoreError, match="cannot be fetched: the repository is gated"):
        Pipeline("me/talk")
    hub.refusal, hub.hiccups = None, [("GET /me/talk", (503, {}))]
    hub.commits = {"a" * 40: b"pipeline: {name: Another}"}
    with pytest.raises(EvalstoreError, match="describes Another"):
        Pipeline("me/talk")
    assert pauses == [1]


@pytest.fixture
def redimnet(hub, tmp_path, monkeypatch):
    """A small network's spec with local weights, and with those that ``hub`` serves."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    local = checkpoints.hub_folder(tmp_path)
    hub.commits = {"a" * 40: (tmp_path / "small.pt").read_bytes()}
    return local, local.replace(parse(local).source, f"http://127.0.0.1:{hub.server_port}/b6.pt")


@pytest.mark.toolkit
def test_redimnet_weights_outlive_failures_and_a_slow_reply(hub, redimnet, pauses):
    hub.hiccups = [("/", each) for each in ((429, {"Retry-After": "9"}), (503, {}), "hang up", 6.0)]
    local, remote = redimnet
    assert load(remote).fingerprint == load(local).fingerprint
    assert pauses == [9, 2, 4]


@pytest.mark.toolkit
def test_redimnet_does_not_wait_for_ever(hub, redimnet, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.1)
    hub.hiccups = [("/", 60.0)] * 4
    with pytest.raises(EvalstoreError, match="did not answer in time"):
        load(redimnet[1])
    assert socket.getdefaulttimeout() is None


@pytest.mark.toolkit
def test_redimnet_code_is_downloaded_with_the_same_care(hub, redimnet, tmp_path, monkeypatch):
    address = f"http://127.0.0.1:{hub.server_port}/code.zip"
    monkeypatch.setattr("torch.hub._git_archive_link", lambda *_: address)
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        for path in (tmp_path / "code", *(tmp_path / "code").rglob("*.py")):
            archive.write(path, path.relative_to(tmp_path))
    spec = f"fetched=redimnet:{tmp_path / 'small.pt'}"
    hub.commits = {"a" * 40: b"<html>Sign in to this network</html>"}
    with pytest.raises(EvalstoreError, match="no whole archive"):
        load(spec)
    hub.commits, hub.hiccups = {"a" * 40: (tmp_path / "code.zip").read_bytes()}, [("/", (503, {}))]
    assert load(spec).fingerprint == load(redimnet[0]).fingerprint
    assert hub.hiccups == []


@pytest.mark.toolkit
def test_redimnet_weights_are_downloaded_once(hub, redimnet):
    local, remote = redimnet
    hub.refusal = ("/", 404, "Gone")
    with pytest.raises(EvalstoreError, match=r"404.*weights\.pt,code=/path/to/clone"):
        load(remote)
    hub.refusal, [whole] = None, hub.commits.values()
    for damaged in (whole[:-100], b"<html>Sign in to this network</html>"):
        hub.commits = {"a" * 40: damaged}
        with pytest.raises(EvalstoreError, match="no whole checkpoint"):
            load(remote)
    hub.commits, hub.asked = {"a" * 40: whole}, []
    assert load(remote).fingerprint == load(remote).fingerprint == load(local).fingerprint
    assert hub.asked == ["/b6.pt"]


def test_wespeakers_file_is_found_in_its_list_and_labelled(hub, store, cli, tmp_path, monkeypatch):
    with_shared_corpus(store)
    monkeypatch.setattr("evalstore.embed.adapters.onnx.user_cache_path", lambda *_, **__: tmp_path)
    name, here = "wespeaker-simam100", f"http://127.0.0.1:{hub.server_port}"
    source = PUBLISHED[name].source.replace("https://modelscope.cn", here)
    assert source.startswith(here)
    monkeypatch.setitem(PUBLISHED, name, replace(PUBLISHED[name], source=source))
    words, key = ["embed", name, *PLAN_WORDS, "--costs=never"], source.partition("#")[2]

    def listing(address):
        return json.dumps({"Data": [{"Key": "a.zip", "Url": ""}, {"Key": key, "Url": address}]})

    for hub.index in ("<html>", '{"Data": null}', listing((tmp_path / "small.onnx").as_uri())):
        assert f"no list with {key}" in cli(*words, ok=False).stderr
    hub.index, [whole] = listing(f"{here}/signed?until=1"), hub.commits.values()
    for damaged in (whole[:-100], b"<html>", b""):
        hub.commits = {"a" * 40: damaged}
        assert "no whole checkpoint" in cli(*words, ok=False).stderr
    hub.commits, hub.asked = {"a" * 40: whole}, []
    for _ in range(2):
        cli(*words)
    assert [path.rpartition("/")[2] for path in hub.asked] == ["tree", "signed"]
    [row] = store.sql("from models").to_pylist()
    assert row["weights_sha256"] == hashlib.sha256(whole).hexdigest()
    assert "non-commercial" in row["licence"]


def test_every_model_that_learnt_from_voxblink2_says_that_it_is_non_commercial():
    said = [name for name, model in PUBLISHED.items() if "non-commercial" in model.licence]
    assert said == [name for name, model in PUBLISHED.items() if "VoxBlink2" in model.training_data]
