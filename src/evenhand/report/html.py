"""One offline HTML file with no scripts. Plots are inline SVG in percentages, so they fit any screen."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from evenhand.auditing.result import Audit, HumanEvaluation, Result
from evenhand.report import human, wording
from evenhand.theory.intervals import Interval

_AXIS_ENDS = (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Mark:
    """One row of an interval plot. `series` chooses its shape and colour."""

    heading: str
    label: str
    series: int
    value: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Plot:
    marks: list[Mark]
    limit: float | None = None

    @property
    def end(self) -> float:
        largest = max([self.limit or 0, *(mark.interval[1] for mark in self.marks if mark.interval)])
        return next((end for end in _AXIS_ENDS if end >= largest), 1.0)

    def x(self, value: float) -> str:
        return f"{100 * min(value / self.end, 1):.2f}%"

    def ticks(self) -> list[tuple[str, str]]:
        return [(f"{25 * step}%", f"{25 * self.end * step:g}") for step in range(5)]


class ChangePlot(Plot):
    """Of signed changes, with 0 in the middle."""

    @property
    def end(self) -> float:
        largest = max((abs(end) for mark in self.marks for end in mark.interval or ()), default=0)
        return next((end for end in _AXIS_ENDS if end >= largest), 1.0)

    def x(self, value: float) -> str:
        return f"{50 + 50 * value / self.end:.2f}%"

    def ticks(self) -> list[tuple[str, str]]:
        return [(f"{50 + 25 * step}%", f"{50 * self.end * step:+g}" if step else "0") for step in range(-2, 3)]


def render(template: str, package: str = "evenhand.report", **values: Any) -> str:
    """`package` may have templates of its own that extend the shared page."""
    return _environment(package).get_template(template).render(**values)


def gap_plot(audit: Audit, results: list[Result]) -> Plot:
    series = {name: index for index, name in enumerate(dict.fromkeys(r.system for r in audit.results))}
    marks = [Mark(r.group, r.system, series[r.system], r.gap, r.gap_interval) for r in results]
    return Plot(marks, audit.gate.max_gap if audit.gate and results[0].certified else None)


def judged_plot(found: HumanEvaluation) -> Plot:
    judged = sorted(human.overall(found), key=lambda one: one.group or "")
    systems = list(dict.fromkeys(one.system for one in judged))
    return Plot([Mark(j.group or "all", j.system, systems.index(j.system), j.share, j.interval) for j in judged])


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("evenhand.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals.update(wording=wording, human=human, judged_plot=judged_plot)
    return environment
