"""Reading the checkpoint format of torch before 1.6, which GE2E's weights have.

From 2.16 on, torch reads it only with the unpickler that can run a file's code. The format is five
pickles (a magic number, a version, the system, the contents, the storages' keys), then each
storage as a count and its bytes.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch

_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)
_DTYPES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "ShortStorage": torch.int16,
}


def has_format(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def read(file: Path) -> Any:
    storages: dict[str, torch.Tensor] = {}
    with file.open("rb") as stream:
        *_, contents, keys = (_TensorsOnly(stream, storages).load() for _ in range(5))
        if sorted(keys) != sorted(storages):
            raise ValueError("some tensors have no data")
        for storage in map(storages.__getitem__, keys):
            count = stream.read(8)
            n_read = stream.readinto(storage.view(torch.uint8).numpy().data)
            if (count, n_read) != (len(storage).to_bytes(8, "little"), storage.nbytes):
                raise EOFError("a tensor is cut short")
    return contents


class _TensorsOnly(pickle.Unpickler):
    """Each tensor is a view of one of ``storages``, which are still to be filled."""

    def __init__(self, stream: BinaryIO, storages: dict[str, torch.Tensor]) -> None:
        super().__init__(stream, encoding="utf-8")
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, at, shape, strides, *_: storage.as_strided(
                    shape, strides, at
                )
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _DTYPES:
                return _DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is no tensor")

    def persistent_load(self, pid: Any) -> torch.Tensor:
        match pid:
            case "storage", dtype, key, _, count, None:
                return self._storages.setdefault(key, torch.empty(count, dtype=dtype))
        raise pickle.UnpicklingError("an object is no tensor")
