"""Figures as every message and report writes them: on the 100-point scale."""

UNDEFINED = "n/a"


def points(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    rounded = round(100 * value, 1) + 0.0  # adding 0 turns −0.0 into 0.0
    return f"{rounded:+.1f}" if signed and rounded else f"{rounded:.1f}"


def span(interval: tuple[float, float] | None, *, signed: bool = False) -> str:
    if interval is None:
        return UNDEFINED
    return " to ".join(points(end, signed=signed) for end in interval)
