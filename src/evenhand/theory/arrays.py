"""Array types, and the checks that keep a bad score from becoming a figure."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand.errors import EvenhandError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]


def as_flags(values: ArrayLike) -> Flags:
    array = np.asarray(values)
    if array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise EvenhandError("Group membership must be 0 or 1 (or False or True) for every record.")
    return array.astype(bool, copy=False)


def checked(scores: ArrayLike, in_group: ArrayLike) -> tuple[Floats, Flags]:
    values, flags = np.asarray(scores, dtype=np.float64), as_flags(in_group)
    if values.ndim != 1 or values.shape != flags.shape:
        raise EvenhandError(f"Give one score and one label a record, not {values.shape} and {flags.shape}.")
    if values.size and not (values.min() >= 0 and values.max() <= 1):
        index = int(np.argmin((values >= 0) & (values <= 1)))
        raise EvenhandError(f"Scores must lie in [0, 1], but the one at index {index} is {values[index]}.")
    return values, flags
