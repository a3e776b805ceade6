"""What must not be found of the people whom a walk has erased."""

from pathlib import Path

import numpy as np
from machine import world


class Erased:
    """For each person: the words that stand for them, and a piece of each of their vectors."""

    def __init__(self):
        self._words, self._vectors = {}, {}

    def erase(self, person, before):
        """``before`` is the store as it was. The labels that it had decide whose a clip is."""
        segments = before.rows("segments")
        theirs = {row["name"] for row in segments if row["speaker"] == person}
        words = {person, *theirs, world.clip_id(person, "lost")}
        words |= {Path(clip).stem for clip in before.values("enrolments", "clip", speaker=person)}
        # A clip that was given to somebody else stays theirs, with whatever its path holds.
        others = " ".join(row["name"] for row in segments if row["speaker"] != person)
        self._words[person] = {word for word in words if word not in others}
        windows = set(before.values("windows", "window_id", speaker=person))
        windows |= {
            row["window_id"]
            for row in before.rows("degraded_windows")
            if row["clean_id"] in windows
        }
        vectors = [row for row in before.rows("embeddings") if row["window_id"] in windows]
        vectors += [row for row in before.rows("enrolments") if row["speaker"] == person]
        self._vectors[person] = {_piece(row["vector"]) for row in vectors}

    @property
    def people(self):
        return sorted(self._words)

    def forget(self, clip):
        """Its id now stands for other audio, which may be somebody else's."""
        for words in self._words.values():
            words.discard(clip)

    def let_back(self, person):
        self._words.pop(person, None)
        self._vectors.pop(person, None)

    def check_tables(self, state):
        for table, rows in state.tables.items() if self._words else ():
            text = "\n".join(rows)
            held = {_piece(row["vector"]) for row in state.rows(table) if "vector" in row}
            for person, words in self._words.items():
                for word in sorted(words):
                    assert word not in text, f"{person} was erased, and {table} holds {word}"
                back = held & self._vectors[person]
                assert not back, f"{person} was erased, and {table} holds their vectors"

    def check_files(self, files):
        for file in files if self._words else ():
            content = file.read_bytes()
            # Nearly all of a store is zeros, which would only slow the search.
            content = content.replace(bytes(4096), b"")
            for person, words in self._words.items():
                for word in sorted(words):
                    found = word.encode() in content
                    assert not found, f"{person} was erased, and {file} holds {word}"
                found = any(piece in content for piece in self._vectors[person])
                assert not found, f"{person} was erased, and {file} holds their vectors"


def _piece(vector):
    return np.array(vector[1:5], np.float32).tobytes()
