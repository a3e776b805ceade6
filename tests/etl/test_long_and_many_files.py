"""What keeps long files and large folders quick must not change what is read from them."""

import numpy as np
import pytest
import recordings
from embed_support import write_corpus

from evalstore.embed import decoding
from evalstore.etl import probe
from evalstore.etl.audio import content_hash, read_spans


@pytest.mark.parametrize(("name", "codec"), [("a.opus", "libopus"), ("a.mp3", "libmp3lame")])
def test_a_long_file_takes_one_pass_for_each_rate(name, codec, tmp_path, monkeypatch):
    file, passes = recordings.long_file(tmp_path / name, codec, 1), []
    monkeypatch.setattr(decoding, "_TASK_S", 5)
    monkeypatch.setattr(decoding, "cores", lambda: 8)
    monkeypatch.setattr(decoding, "read_spans", lambda *a: passes.append(a[2]) or read_spans(*a))
    windows = [
        decoding.Window(at, content_hash(file), str(file), None, at, 2, "ab"[: 1 + at % 2])
        for at in range(0, 58, 3)
    ]
    items = list(decoding.decode(windows, {"a": 16000, "b": 8000}, {}))
    assert passes == [8000, 16000]
    assert [item.window for item in items] == windows[1::2] + windows
    [whole] = read_spans(file, [(0, 60)])
    for item in items[10:]:
        assert np.array_equal(item.audio, whole[item.window.start_s * 16000 :][:32000])


def test_processes_find_what_threads_find(tmp_path, monkeypatch):
    files = sorted(write_corpus(tmp_path, (0.1,) * 40).rglob("*.wav"))
    files[3].write_bytes(files[3].read_bytes()[:1000])
    files[150].unlink()
    by_threads = list(map(str, probe.probe_all(files)))
    monkeypatch.setattr(probe, "_MANY_FILES", 1)
    assert list(map(str, probe.probe_all(files))) == by_threads
    assert "is truncated" in by_threads[3]
    assert "cannot be read" in by_threads[150]
    assert content_hash(files[159]) in by_threads[159]
