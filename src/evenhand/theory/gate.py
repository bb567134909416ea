"""Whether a gap is within a limit, and how much data would settle it."""

from collections.abc import Collection
from typing import Literal

from evenhand.theory.intervals import Estimate, Interval, Side, Sides

Verdict = Literal["within", "over", "undecided"]
_LARGEST_GROWTH = 1e6


def corrected_level(checks: int) -> float:
    """Bonferroni: all `checks` intervals hold together at least 95% of the time."""
    return 1 - 0.05 / max(checks, 1)


def decide(estimate: Estimate, limit: float, level: float) -> Verdict:
    """For one comparison among many, where `level` is corrected for their number.

    Any one of them can fail a gate, so "over" needs the corrected interval. A pass needs them all, so "within"
    needs no correction: it is an intersection–union test.
    """
    if estimate.exceeds(limit, level):
        return "over"
    return "within" if estimate.is_within(limit) else "undecided"


def growth_to_decide(sides: Side | Sides, limit: float, level: float) -> float | None:
    """How many times the present data would decide, if the rates held. None if the gap is at the limit."""

    def decides(factor: float) -> bool:
        return decide(sides.grown(factor), limit, level) != "undecided"

    low, high = 1.0, _LARGEST_GROWTH
    if not decides(high):
        return None
    while high / low > 1.005:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if decides(middle) else (middle, high)
    return high


def growth_from_margin(value: float, interval: Interval, limit: float) -> float | None:
    """The same where only an interval is known, taking it to narrow as the square root of the data grows."""
    margin = interval[1] - value if value < limit else value - interval[0]
    room = abs(limit - value)
    return max(1.0, (margin / room) ** 2) if margin**2 < _LARGEST_GROWTH * room**2 else None


def worst(verdicts: Collection[Verdict]) -> Verdict:
    if "over" in verdicts:
        return "over"
    return "undecided" if "undecided" in verdicts else "within"
