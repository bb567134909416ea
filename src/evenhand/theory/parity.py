"""Score parity and its gap (Definition 3.1, Eq. 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evenhand.theory.arrays import checked


@dataclass(frozen=True)
class Parity:
    """One group against the rest. Whatever needs an empty side is None."""

    n1: int
    n0: int
    mean1: float | None
    mean0: float | None
    difference: float | None = None
    gap: float | None = None
    balanced_mean: float | None = None


def parity(scores: ArrayLike, in_group: ArrayLike) -> Parity:
    values, flags = checked(scores, in_group)
    n1 = int(np.count_nonzero(flags))
    n0 = len(flags) - n1
    total0, total1 = np.bincount(flags.view(np.uint8), values, minlength=2).tolist()
    mean1, mean0 = total1 / n1 if n1 else None, total0 / n0 if n0 else None
    if mean1 is None or mean0 is None:
        return Parity(n1, n0, mean1, mean0)
    return Parity(n1, n0, mean1, mean0, mean1 - mean0, abs(mean1 - mean0), (mean1 + mean0) / 2)
