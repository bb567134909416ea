"""The four sections of the theorems' page: each a claim, its set-up, charts, a table and a reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.paper.theorems import readings
from evenhand.paper.theorems.experiments import CONTEXTS_A_SIDE
from evenhand.paper.theorems.readings import LIMIT, METHODS, SETTINGS, Reading, Tightness, percent
from evenhand.paper.theorems.results import ROUNDING, Band, Comparison, GapCase, Simulations
from evenhand.report.charts import Chart, Figure, LinearAxis, LogAxis, Series
from evenhand.report.tables import Grid
from evenhand.report.wording import points

_STYLES = {"held": 0, "unaware": 1, "missing": 2, "scene_only": 4, "uncounted": 5}
_GAP = "True gap, in points"
_TD = "True TD, in points"
_BANDS = "Lines are means over {:,} samples of each size, and bands hold the middle 90% of them."


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    claim: str
    setup: list[str]
    figures: list[Figure]
    grid: Grid
    reading: Reading


def sections(found: Simulations) -> list[Section]:
    return [_gap_section(found), _bound_section(found), _learning_section(found), _cost_section(found)]


def _gap_section(found: Simulations) -> Section:
    forms = [
        ("Equitable goal", found.equitable_references, False),
        ("References with a gap", found.biased_references, False),
        ("The same, general form", found.biased_references, True),
    ]
    rows = []
    for title, cases, general in forms:
        form = Tightness.of(cases, general=general)
        rows.append([title, f"{form.broken} of {len(cases)}", str(form.met), form.median])
    return Section(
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
            1,
        ),
        readings.gap_reading(found),
    )


def _gap_chart(title: str, cases: list[GapCase], general: bool) -> Chart:
    pairs = [(min(1, case.general_bound if general else case.paper_bound), case.gap) for case in cases]
    series = []
    for label, style, broken in (("Within the bound", 0, False), ("Breaks it", 1, True)):
        if chosen := [(bound, gap) for bound, gap in pairs if (gap > bound + ROUNDING) == broken]:
            series.append(Series(label, style, [bound for bound, _ in chosen], [gap for _, gap in chosen]))
    x = LinearAxis("References' gap + 2·TD, in points" if general else "2·TD, in points")
    return Chart(title, x, LinearAxis(_GAP), series, joined=False, guide=[(0, 0), (1, 1)])


def _bound_section(found: Simulations) -> Section:
    world, plan, sizes = found.world, found.plan, found.plan.bound_sizes
    charts, rates, rows = [], [], []
    for name, curve in found.bounds.items():
        series = [_series("True TD", 0, sizes, curve.td), _series("The bound", 1, sizes, curve.bound)]
        charts.append(Chart(SETTINGS[name], _records(sizes), LinearAxis("TD, in points"), series))
        rates.append(Series(SETTINGS[name], _STYLES[name], sizes, curve.broken))
        last = points(curve.td.mean[-1]), points(curve.bound.mean[-1])
        rows.append([SETTINGS[name], f"{curve.log_candidates:.1f}", *last, percent(max(curve.broken))])
    allowed: list[tuple[float, float]] = [(sizes[0], plan.delta), (sizes[-1], plan.delta)]
    return Section(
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
            1,
        ),
        readings.bound_reading(found),
    )


def _learning_section(found: Simulations) -> Section:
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
    return Section(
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
            1,
        ),
        readings.learning_reading(found),
    )


def _cost_section(found: Simulations) -> Section:
    sizes, held = found.plan.learning_sizes, found.learning["held"]
    rows = []
    for index, size in enumerate(sizes):
        tds = [points(held.methods[method].td.mean[index]) for method in ("reweight", "downsample")]
        extra, margin = held.extra_td.mean[index], held.extra_td.high[index] - held.extra_td.mean[index]
        rows.append([f"{size:,}", *tds, f"{points(extra, signed=True)} ± {points(margin)}"])
    charts = [
        _method_chart("Test divergence", held, sizes, td=True),
        _method_chart("Gap", held, sizes),
        _method_chart("Test divergence, small Θ", found.learning["scene_only"], sizes, td=True),
    ]
    return Section(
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
            1,
        ),
        readings.cost_reading(found),
    )


def _method_chart(title: str, comparison: Comparison, sizes: Sequence[int], *, td: bool = False) -> Chart:
    series = []
    for style, (method, label) in enumerate(METHODS.items()):
        curve = comparison.methods[method]
        series.append(_series(label, style, sizes, curve.td if td else curve.gap))
    return Chart(title, _records(sizes), LinearAxis(_TD, 0.5) if td else LinearAxis(_GAP), series)


def _series(label: str, style: int, sizes: Sequence[int], band: Band) -> Series:
    return Series(label, style, sizes, band.mean, band.low, band.high)


def _records(sizes: Sequence[int]) -> LogAxis:
    return LogAxis("Records in the sample, m", sizes[0], sizes[-1])
