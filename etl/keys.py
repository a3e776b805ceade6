"""Matching the ids of trial lists, scores and vectors, which toolkits spell in their own ways.

VoxCeleb's id10270/x6uYqmx31kE/00001.wav is id10270-x6uYqmx31kE-00001 in Kaldi's recipe, and
id10270@x6uYqmx31kE@00001.wav in NeMo.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from evalstore.schema.connections import Connection
from evalstore.schema.rows import registered

_EXTENSION = r"(?i)\.(wav|flac|m4a|aac|mp3|ogg|opus|sph|npy)$"
# Without an extension, an @ is not NeMo's: it stands before a segment's times.
_SLASHED = f"if(regexp_matches({{0}}, '{_EXTENSION}'), replace({{0}}, '@', '/'), {{0}})"
_PARTS = rf"string_split(replace(regexp_replace({_SLASHED}, '{_EXTENSION}', ''), '\', '/'), '/')"
LOOSE = f"array_to_string({_PARTS}, '-')"
TAILS = f"[array_to_string({_PARTS}[-n:], '-') for n in [1, 2, 3, 4, 5]]"
# From the strictest: how a key is written, and the forms of a candidate that it may equal.
_STAGES = (
    ("key", "[nfc_normalize(name)]"),
    (LOOSE.format("key"), f"[{LOOSE.format('name')}]"),
    (LOOSE.format("key"), f"{TAILS.format('name')} || {TAILS.format('coalesce(path, name)')}"),
)
FIRST_PART = "[^/@-]+"


def clean(key: str) -> str:
    """An id as it is stored: composed, with forward slashes and no leading ``./``."""
    return unicodedata.normalize("NFC", key).replace("\\", "/").removeprefix("./")


def first_part(key: str) -> str:
    """What comes before the first slash, hyphen or @, which by convention is the speaker."""
    found = re.search(FIRST_PART, key)
    return found[0] if found else key


def match(con: Connection, keys: Sequence[str], candidates: pa.Table) -> pa.Table:
    """Each key's ``place``, with the ``corpus`` and ``name`` of each candidate that it fits.

    A key has at most one match in a corpus. A looser spelling counts only for a key that no
    stricter one finds, and only where it fits one candidate that no other key means.
    """
    asked = pa.table({"key": pa.array(keys, pa.string()), "place": np.arange(len(keys))})
    found: list[pa.Table] = []
    for key, forms in _STAGES:
        with registered(con, "asked", asked), registered(con, "candidates", candidates):
            sql = f"""
                select place, corpus, min(name) as name
                from (select place, {key} as form from asked)
                join (select corpus, name, unnest({forms}) as form from candidates) using (form)
                group by place, corpus
                having min(name) = max(name)
            """
            found.append(con.sql(sql).to_arrow_table())
        asked = asked.filter(~np.isin(asked["place"], found[-1]["place"]))
        if not len(asked):
            break
    if len(found) == 1:
        return found[0]
    staged = [part.append_column("stage", pa.repeat(i, len(part))) for i, part in enumerate(found)]
    with registered(con, "staged", pa.concat_tables(staged)):
        return con.sql(
            "select place, corpus, name from staged "
            "qualify stage = 0 or count(*) over (partition by corpus, name) = 1"
        ).to_arrow_table()
