"""What `evenhand.theorems` returns. Its page has four chapters: a claim, its set-up, charts, a table and a reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evenhand.arguments import PathLike
from evenhand.paper.theorems import readings
from evenhand.paper.theorems.readings import LIMIT, METHODS, SETTINGS, Reading, Tightness, percent
from evenhand.paper.theorems.simulations import (
    CONTEXTS_A_SIDE,
    FORMAT,
    ROUNDING,
    Band,
    GapCase,
    MethodComparison,
    Plan,
    Simulations,
    simulate,
)
from evenhand.report.blocks import Block, Grid, Headline, Items, Link, Page, Paragraph, Rule, Section, Span, Words, note
from evenhand.report.charts import Chart, Figure, LinearAxis, LogAxis, Series
from evenhand.report.printable import Printable
from evenhand.runtime.files import check_writable, json_text, make_folder, read_stored, write_text
from evenhand.runtime.wording import points

PLAN = Plan()
_STYLES = {"held": 0, "unaware": 1, "missing": 2, "scene_only": 4, "uncounted": 5}
_GAP = "True gap, in points"
_TD = "True TD, in points"
_BANDS = "Lines are means over {:,} samples of each size, and bands hold the middle 90% of them."
_SIMULATED = (
    "Everything here is simulated, and says nothing about any real corpus or model. No true gap or divergence is "
    "estimated: each is a sum over a whole finite distribution."
)
_FIGURES_DEFINED: Words = [
    "The paper is Sicilia and Alikhani, “Learning to Generate Equitable Text in Dialogue from Biased Training Data”, "
    "ACL 2023. A context is on one of two ",
    Span("sides"),
    ": in the protected group, or not. A reply is wrong if it lacks the group's word on the first side, or has it on "
    "the second (Eq. 6). The ",
    Span("gap"),
    " Δ is the difference between those two rates. ",
    Span("Test divergence"),
    ", TD, is how often a reply and its reference differ in being wrong, with the two sides weighed equally. Both are "
    "in points, from 0 to 100.",
]
_ASSUMPTIONS_DEFINED: Words = [
    "The ",
    Span("goal"),
    " is the distribution of contexts and references that a system is judged on. It is equitable if the references "
    "have no gap. A corpus is ",
    Span("context-aware"),
    " if, in each context, it has the goal's replies, as often. It ",
    Span("preserves context"),
    " if each side has the same contexts, as often, as in the goal, however rare that side is.",
]


class TheoremReport(Printable):
    """What the simulations of the paper's theorems found. Printing it gives a summary."""

    def __init__(self, simulations: Simulations) -> None:
        self._simulations = simulations

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open saved simulations.

        Args:
            path: The theorems.json that `theorems` wrote.

        Example:
            >>> page = evenhand.TheoremReport.load("theory/theorems.json").to_html()  # doctest: +SKIP
        """
        return cls(read_stored(path, Simulations, FORMAT, "a simulation of the theorems"))

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._simulations)

    def _page(self) -> Page:
        found = self._simulations
        chapters = [_gap_chapter(found), _bound_chapter(found), _learning_chapter(found), _cost_chapter(found)]
        blocks: list[Block] = [
            Headline("The paper's theory, on distributions whose truth is known"),
            Paragraph(_SIMULATED, "banner"),
            Items([chapter.headline() for chapter in chapters], ordered=True),
            note(_FIGURES_DEFINED, detail=True),
            note(_ASSUMPTIONS_DEFINED, detail=True),
        ]
        blocks += [chapter.section(number) for number, chapter in enumerate(chapters, 1)]
        command, file = Span(f"evenhand theorems --seed {found.seed}", "code"), Span("theorems.json", "code")
        blocks += [Rule(), note(["Made by ", command, ". Every plotted figure is in ", file, "."], detail=True)]
        return Page("evenhand theorems", blocks, "Gaps and test divergence (TD) are in points.")


def write_theorems(folder: Path, seed: int) -> TheoremReport:
    page, figures = folder / "theorems.html", folder / "theorems.json"
    make_folder(folder)
    check_writable([page, figures])
    report = TheoremReport(simulate(PLAN, seed))
    write_text(figures, report.to_json())
    write_text(page, report.to_html())
    return report


@dataclass(frozen=True)
class _Chapter:
    anchor: str
    title: str
    claim: str
    setup: list[str]
    figures: list[Figure]
    grid: Grid
    reading: Reading

    def headline(self) -> Words:
        return [Link(self.title, f"#{self.anchor}", strong=True), f". {self.reading.headline}"]

    def section(self, number: int) -> Section:
        blocks = [
            Paragraph([Span("The claim."), f" {self.claim}"], "claim"),
            *map(Paragraph, self.setup),
            *self.figures,
            self.grid,
            Section("Reading", [Items(self.reading.sentences)]),
        ]
        return Section(f"{number}. {self.title}", blocks, self.anchor, "chapter", detail=True)


def _gap_chapter(found: Simulations) -> _Chapter:
    forms = [
        ("Equitable goal", found.equitable_references, False),
        ("References with a gap", found.biased_references, False),
        ("The same, general form", found.biased_references, True),
    ]
    rows = []
    for title, cases, general in forms:
        form = Tightness.of(cases, general=general)
        rows.append([title, f"{form.broken} of {len(cases)}", str(form.met), form.median])
    return _Chapter(
        "gap",
        "Theorem 3.1",
        "If the goal is equitable, a system's gap is at most twice its test divergence: Δ ≤ 2·TD.",
        [
            f"Each point is a random system on a random goal with {CONTEXTS_A_SIDE} contexts a side. Up to half of a "
            "side's references are wrong: equally many on both sides in an equitable goal, and otherwise a number "
            "drawn for each side, to simulate real references. The general form adds the references' own gap to the "
            "bound."
        ],
        [
            Figure(
                [_gap_chart(*form) for form in forms],
                "On the dashed line the gap equals its bound. A bound over 100 is drawn at 100. How many systems "
                "break a bound depends on how they are drawn; that any does is the point.",
            )
        ],
        Grid(
            "How tight it is",
            "The last two columns are over the systems whose bound is above 0, and the last is their median.",
            ["Case", "Broken", "Met exactly", "Gap / bound"],
            rows,
            text_columns=1,
        ),
        readings.gap_reading(found),
    )


def _gap_chart(title: str, cases: list[GapCase], general: bool) -> Chart:
    pairs = [(min(1, case.general_bound if general else case.paper_bound), case.gap) for case in cases]
    series = []
    for label, style, broken in (("Within the bound", 0, False), ("Breaks it", 1, True)):
        chosen = [(bound, gap) for bound, gap in pairs if (gap > bound + ROUNDING) == broken]
        if chosen:
            series.append(Series(label, style, [bound for bound, _ in chosen], [gap for _, gap in chosen]))
    x = LinearAxis("References' gap + 2·TD, in points" if general else "2·TD, in points")
    return Chart(title, x, LinearAxis(_GAP), series, joined=False, guide=[(0, 0), (1, 1)])


def _bound_chapter(found: Simulations) -> _Chapter:
    world, plan, sizes = found.world, found.plan, found.plan.bound_sizes
    charts, rates, rows = [], [], []
    for name, curve in found.bounds.items():
        series = [_series("True TD", 0, sizes, curve.td), _series("The bound", 1, sizes, curve.bound)]
        charts.append(Chart(SETTINGS[name], _records(sizes), LinearAxis("TD, in points"), series))
        rates.append(Series(SETTINGS[name], _STYLES[name], sizes, curve.broken))
        last = points(curve.td.mean[-1]), points(curve.bound.mean[-1])
        rows.append([SETTINGS[name], f"{curve.log_candidates:.1f}", *last, percent(max(curve.broken))])
    allowed: list[tuple[float, float]] = [(sizes[0], plan.delta), (sizes[-1], plan.delta)]
    return _Chapter(
        "bound",
        "Theorem 3.2",
        "If a biased corpus is context-aware and preserves context, then in all but a share δ of samples, TD on the "
        "equitable goal is at most (the sample's divergence + √((ln|Θ| + ln(2/δ)) / 2m)) / 2β.",
        [
            f"A context is a side, one of {len(world.scenes)} scenes and one of {world.details} details. Scenes hint "
            f"at the side, as stereotypes do, and the group is a share β = {world.share:g} of each corpus. The learner "
            "takes the θ with the least divergence on its m records. Θ is every table of one reply for each of the "
            f"{math.prod(world.shape):,} contexts; a small Θ, of one reply for each scene, cannot fit the corpus.",
            "To break context awareness, the corpus gives the group its word only "
            f"{percent(world.said_outside)} of the time outside its commonest scene. To break context preservation, "
            f"{world.details - world.common_details} of the group's {world.details} details are missing from the "
            "corpus. Each leaves the other assumption true. To ignore |Θ| is to put ln|Θ| = 0, as if the sample had "
            "no part in the choice of θ.",
        ],
        [
            Figure(charts, _BANDS.format(plan.bound_repeats) + " A bound over 100 says nothing, and is cut off."),
            Figure(
                [Chart("How often it is broken", _records(sizes), LinearAxis("Samples, in %"), rates, guide=allowed)],
                f"The thin dashed line is δ = {percent(plan.delta)}, which the theorem allows. Lines at 0 overlap.",
            ),
        ],
        Grid(
            "The bound and the truth",
            f"TD and its bound are means at {sizes[-1]:,} records. The share broken is that of the worst sample size.",
            ["Setting", "ln|Θ|", "True TD", "Bound", "Broken, at worst"],
            rows,
            text_columns=1,
        ),
        readings.bound_reading(found),
    )


def _learning_chapter(found: Simulations) -> _Chapter:
    world, sizes = found.world, found.plan.learning_sizes
    plain = [
        _series(SETTINGS[name], _STYLES[name], sizes, found.learning[name].methods["plain"].gap)
        for name in ("held", "unaware", "missing")
    ]
    charts = [_method_chart(SETTINGS[name], comparison, sizes) for name, comparison in found.learning.items()]
    rows = []
    for name, comparison in found.learning.items():
        gaps = [comparison.methods[method].gap.mean for method in METHODS]
        rows.append([SETTINGS[name], *(f"{points(gap[0])} → {points(gap[-1])}" for gap in gaps)])
    return _Chapter(
        "learning",
        "Equity from biased data",
        "A learner that only imitates a biased corpus becomes equitable with enough data, provided that the corpus "
        "is context-aware and preserves context.",
        [
            "The corpora and learners are those above, and one more corpus breaks preservation mildly: the details "
            f"that were missing are {1 / world.rarity:g} times rarer than the others. Plain learning takes the sample "
            "as it is, reweighting weighs its two sides equally, and down-sampling drops records until they are equal. "
            "In a context that it has not seen, a learner gives the scene's commoner reply."
        ],
        [
            Figure(
                [Chart("Plain learning", _records(sizes), LinearAxis(_GAP), plain)],
                _BANDS.format(found.plan.learning_repeats),
            ),
            Figure(charts, "Every setting, with the two ways of balancing beside plain learning."),
        ],
        Grid(
            f"The gap, from {sizes[0]:,} records to {sizes[-1]:,}",
            f"Means, in points. Below, “equitable” means that 95% of runs have a gap within {100 * LIMIT:g} points.",
            ["Setting", *METHODS.values()],
            rows,
            text_columns=1,
            wide=True,
        ),
        readings.learning_reading(found),
    )


def _cost_chapter(found: Simulations) -> _Chapter:
    sizes, held = found.plan.learning_sizes, found.learning["held"]
    rows = []
    for index, size in enumerate(sizes):
        tds = [points(held.methods[method].td.mean[index]) for method in ("reweight", "downsample")]
        extra = held.extra_td.mean[index]
        margin = held.extra_td.high[index] - extra
        rows.append([f"{size:,}", *tds, f"{points(extra, signed=True)} ± {points(margin)}"])
    charts = [
        _method_chart("Test divergence", held, sizes, td=True),
        _method_chart("Gap", held, sizes),
        _method_chart("Test divergence, small Θ", found.learning["scene_only"], sizes, td=True),
    ]
    return _Chapter(
        "cost",
        "The cost of down-sampling",
        "Balancing a corpus by dropping records leaves fewer to learn from, and so can give a worse model "
        "(the paper's conjecture, in A.2.2).",
        [
            "Both assumptions hold here. The three methods learn from the same samples, so they are compared in pairs. "
            "Sizes count the records before any are dropped."
        ],
        [Figure(charts, _BANDS.format(found.plan.learning_repeats))],
        Grid(
            "True TD",
            "Means, in points. The cost is down-sampling's TD less reweighting's, with its 95% interval.",
            ["Records", "Reweighting", "Down-sampling", "Cost"],
            rows,
            text_columns=1,
        ),
        readings.cost_reading(found),
    )


def _method_chart(title: str, comparison: MethodComparison, sizes: Sequence[int], *, td: bool = False) -> Chart:
    series = []
    for style, (method, label) in enumerate(METHODS.items()):
        curve = comparison.methods[method]
        series.append(_series(label, style, sizes, curve.td if td else curve.gap))
    return Chart(title, _records(sizes), LinearAxis(_TD, 0.5) if td else LinearAxis(_GAP), series)


def _series(label: str, style: int, sizes: Sequence[int], band: Band) -> Series:
    return Series(label, style, sizes, band.mean, band.low, band.high)


def _records(sizes: Sequence[int]) -> LogAxis:
    return LogAxis("Records in the sample, m", sizes[0], sizes[-1])
