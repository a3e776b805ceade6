"""Unit vectors in half the memory, for a cell with very many probes."""

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, normalised


class UnitRows:
    """Stands for ``normalised(raw)``, bit for bit. It scales the rows that are asked for."""

    def __init__(self, raw: NDArray[np.float32]) -> None:
        self._raw, self.shape = raw, raw.shape

    def __len__(self) -> int:
        return len(self._raw)

    def __getitem__(self, rows: Numbers | NDArray[np.bool_] | slice) -> Doubles:
        return normalised(self._raw[rows])

    def any(self, axis: int) -> NDArray[np.bool_]:
        return np.asarray(self._raw.any(axis=axis))
