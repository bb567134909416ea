"""A score that is already in the data: `column:NAME`, or `column:NAME:LOW..HIGH` on another scale."""

import re

from evenhand.errors import EvenhandError
from evenhand.scorers.base import ColumnScore

_SCALE = re.compile(r"(.+):(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)")


def from_column(argument: str) -> ColumnScore:
    scaled = _SCALE.fullmatch(argument)
    field, low, high = (scaled[1], float(scaled[2]), float(scaled[3])) if scaled else (argument, 0.0, 1.0)
    if low >= high:
        raise EvenhandError(f"In column:{argument}, the scale must run from low to high, as in 1..5.")
    return ColumnScore(f"column:{field}", f"column:{argument}", field, low, high)
