"""Shards as Hugging Face, WebDataset and WeSpeaker write them."""

import io
import json
import tarfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile as sf


def sound(name, seconds=0.3, rate=8000):
    """The bytes of a file of noise that differs with the name, in the format of its extension."""
    file, rng = io.BytesIO(), np.random.default_rng(zlib.crc32(name.encode()))
    samples = rng.uniform(-0.5, 0.5, round(seconds * rate))
    sf.write(file, samples, rate, format=name.rpartition(".")[2])
    return file.getvalue()


def tar(path, members):
    """``members`` are names with their bytes, text or JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as archive:
        for name, value in members.items() if isinstance(members, dict) else members:
            data = json.dumps(value) if isinstance(value, dict) else value
            data = data.encode() if isinstance(data, str) else data
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def cell(name):
    return {"bytes": sound(name), "path": name}


def parquet(path, columns, features=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    about = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=about), path, **options)
    return path


def classes(*names):
    return {"_type": "ClassLabel", "names": names}
