"""The blocks that are drawn, which only HTML shows. Places are percentages, so text keeps its size on any screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from evenhand.report.blocks import Block
from evenhand.theory.intervals import Interval

_AXIS_ENDS = (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1.0)
_AXIS_STEPS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class LinearAxis:
    """From 0 to `end`, labelled on the 100-point scale."""

    title: str
    end: float = 1.0

    def percent(self, value: float) -> float:
        return 100 * value / self.end

    def ticks(self) -> list[tuple[float, str]]:
        return [(20.0 * step, f"{20 * step * self.end:g}") for step in range(6)]


@dataclass(frozen=True)
class LogAxis:
    title: str
    start: float
    end: float

    def percent(self, value: float) -> float:
        return 100 * math.log(value / self.start) / math.log(self.end / self.start)

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(math.ceil(math.log10(self.start)), math.floor(math.log10(self.end)) + 1)
        return [(self.percent(10**power), "10" + str(power).translate(_RAISED)) for power in powers]


@dataclass(frozen=True)
class Series:
    """`style` chooses its colour, shape and dashes. `low` and `high` are the edges of its band, if it has one."""

    label: str
    style: int
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    x: LinearAxis | LogAxis
    y: LinearAxis
    series: list[Series]
    joined: bool = True
    guide: list[tuple[float, float]] = field(default_factory=list)
    """The two ends of a dashed line to compare with."""

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(self.x.percent(x), 2), round(100 - self.y.percent(y), 2)

    def marks(self, series: Series) -> list[tuple[float, float]]:
        """Those inside the frame, each once."""
        places = dict.fromkeys(map(self.place, series.x, series.y))
        return [(x, y) for x, y in places if 0 <= x <= 100 and 0 <= y <= 100]

    def line(self, series: Series) -> str:
        return self._points(series.x, series.y)

    def band(self, series: Series) -> str:
        return self._points([*series.x, *reversed(series.x)], [*series.low, *reversed(series.high)])

    def _points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{x:g},{y:g}" for x, y in map(self.place, xs, ys))


@dataclass(frozen=True)
class Figure(Block):
    """Charts that share a legend and a caption."""

    charts: list[Chart]
    caption: str

    def legend(self) -> list[Series]:
        return list({series.label: series for chart in self.charts for series in chart.series}.values())


@dataclass(frozen=True)
class Mark:
    """One row of an interval plot. `series` chooses its shape and colour."""

    heading: str
    label: str
    series: int
    value: float | None
    interval: Interval | None


@dataclass(frozen=True)
class IntervalPlot(Block):
    marks: list[Mark]
    caption: str
    limit: float | None = None
    signed: bool = False
    """The marks are changes, so 0 is in the middle."""

    @property
    def end(self) -> float:
        largest = self.limit or 0
        for mark in self.marks:
            if mark.interval:
                largest = max(largest, abs(mark.interval[0]), abs(mark.interval[1]))
        return min((end for end in _AXIS_ENDS if end >= largest), default=1.0)

    def x(self, value: float) -> str:
        if self.signed:
            return f"{50 + 50 * value / self.end:.2f}%"
        return f"{100 * min(value / self.end, 1):.2f}%"

    def ticks(self) -> list[tuple[str, str]]:
        if self.signed:
            return [(f"{50 + 25 * step}%", f"{50 * self.end * step:+g}" if step else "0") for step in range(-2, 3)]
        return [(f"{25 * step}%", f"{25 * self.end * step:g}") for step in range(5)]


@dataclass(frozen=True)
class SteppedAxis:
    """Four equal steps from `low`."""

    title: str
    low: float
    step: float

    @classmethod
    def around(cls, title: str, values: list[float]) -> Self:
        """With the smallest round step that covers the values."""
        for step in _AXIS_STEPS:
            low = min(math.floor(min(values) / step) * step, 1 - 4 * step)
            if low + 4 * step >= max(values) - 1e-9:
                return cls(title, low, step)
        return cls(title, 0, 0.25)

    def at(self, value: float, *, down: bool = False) -> str:
        share = (value - self.low) / (4 * self.step)
        return f"{100 * (1 - share if down else share):.2f}%"

    def ticks(self) -> list[float]:
        return [self.low + count * self.step for count in range(5)]


@dataclass(frozen=True)
class Point:
    label: str
    series: int
    x: float
    y: float
    x_interval: Interval
    y_interval: Interval


@dataclass(frozen=True)
class Scatter(Block):
    points: list[Point]
    x: SteppedAxis
    y: SteppedAxis
    description: str
    """For a reader who cannot see it."""
    caption: str
    limit: float | None = None


@dataclass(frozen=True)
class Images(Block):
    addresses: dict[str, str]
    """Each image's `data:` address, by its description."""


@dataclass(frozen=True)
class Box:
    label: str
    x: float
    y: float
    width: float
    height: float
    target: bool = False


@dataclass(frozen=True)
class Scene(Block):
    """Labelled boxes, over a picture if `address` is its `data:` address."""

    description: str
    width: float
    height: float
    boxes: list[Box]
    address: str = ""
