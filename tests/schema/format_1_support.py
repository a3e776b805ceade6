"""Fixtures and comparisons for the tests of stores that release 0.1.0 wrote."""

import functools
import hashlib
import shutil

import format_1_questions as questions
import pytest

from evalstore import Store

given = functools.cache(questions.given_answers)
_upgraded = {}


def upgrade(store):
    """As any first write does."""
    with store.db.write():
        pass
    return store


def format_of(store):
    return store.sql("from store_info")["format_version"][0].as_py()


def files_of(store):
    """All that lies in the store's folder, with a hash of each file."""
    return {
        path: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for path in store.path.parent.rglob("*")
    }


def opened(name, state, tmp_path_factory):
    """A copy of a frozen store in a folder of its own, "in place" or "upgraded"."""
    folder = tmp_path_factory.mktemp("store")
    if state == "in place":
        return questions.thaw(name, folder)
    if name not in _upgraded:
        _upgraded[name] = upgrade(opened(name, "in place", tmp_path_factory))
    return Store(shutil.copy(_upgraded[name].path, folder))


def audio(tmp_path_factory):
    """The folder of the audio that the frozen stores were made from."""
    if not (folder := tmp_path_factory.getbasetemp() / "format-1-audio").exists():
        for corpus in questions.SPEAKERS:
            questions.write_audio(folder, corpus)
    return folder


def leaves(tree, place=""):
    if isinstance(tree, dict | list) and tree:
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(branch, f"{place}/{key}")
    else:
        yield place, tree if isinstance(tree, float | int | str | None) else repr(tree)


def assert_same(now, before, tolerance=1e-9):
    """Equal at every depth, but for the rounding of real numbers."""
    now, before = dict(leaves(now)), dict(leaves(before))
    differing = {
        place: (now.get(place, "absent"), before.get(place, "absent"))
        for place in now | before
        if (value := now.get(place, "absent")) != (old := before.get(place, "absent"))
        and not (
            isinstance(old, float)
            and value == pytest.approx(old, rel=tolerance, abs=tolerance, nan_ok=True)
        )
    }
    assert not differing, f"Now and before, at {len(differing)}: {list(differing.items())[:6]}"
