"""What the simulations of the theorems found, in sentences. Each is worded by the figures, whichever way they fall."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.paper.theorems.simulations import ROUNDING, Band, GapCase, Simulations
from evenhand.runtime.wording import UNDEFINED, points

LIMIT = 0.05
"""A learner counts as equitable when 95% of its runs have a gap within this."""

SETTINGS = {
    "held": "Both assumptions hold",
    "scene_only": "Both hold, small Θ",
    "uncounted": "Both hold, |Θ| ignored",
    "unaware": "Awareness broken",
    "missing": "Preservation broken",
    "rare": "Preservation mildly broken",
}
_WHEN = {
    "held": "when both assumptions hold",
    "scene_only": "when both hold but Θ is small",
    "uncounted": "when both hold but |Θ| is ignored",
    "unaware": "without context awareness",
    "missing": "without context preservation",
    "rare": "with preservation mildly broken",
}
METHODS = {"plain": "Plain learning", "reweight": "Reweighting", "downsample": "Down-sampling"}


@dataclass(frozen=True)
class Reading:
    headline: str
    sentences: list[str]


@dataclass(frozen=True)
class Tightness:
    """One form of Theorem 3.1 over many systems. A ratio is a gap over its bound, where that is above 0."""

    broken: int
    met: int
    ratios: list[float]

    @classmethod
    def of(cls, cases: list[GapCase], *, general: bool = False) -> "Tightness":
        pairs = [(case.gap, case.general_bound if general else case.paper_bound) for case in cases]
        ratios = [gap / bound for gap, bound in pairs if bound > ROUNDING]
        broken = sum(gap > bound + ROUNDING for gap, bound in pairs)
        return cls(broken, sum(abs(ratio - 1) < ROUNDING for ratio in ratios), ratios)

    @property
    def median(self) -> str:
        return percent(statistics.median(self.ratios)) if self.ratios else UNDEFINED


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def gap_reading(found: Simulations) -> Reading:
    total, biased = len(found.equitable_references), found.biased_references
    equitable, paper = Tightness.of(found.equitable_references), Tightness.of(biased)
    general = Tightness.of(biased, general=True)

    def outcome(form: Tightness) -> str:
        return f"fails for {form.broken} of {total}" if form.broken else f"holds for all {total}"

    worst = max(biased, key=lambda case: case.gap - case.paper_bound)
    example = f" The worst has a gap of {points(worst.gap)} points, where 2·TD is {points(worst.paper_bound)}."
    return Reading(
        f"With an equitable goal it {outcome(equitable)} systems. When the references have a gap of their own it "
        f"{outcome(paper)}, and the general form {outcome(general)}.",
        [
            f"With an equitable goal the paper's bound {outcome(equitable)} systems. The median gap is "
            f"{equitable.median} of its bound, and the bound is met exactly by {equitable.met} of them.",
            f"When the references have a gap, the paper's bound {outcome(paper)}." + (example if paper.broken else ""),
            f"On those same systems the general form {outcome(general)}, with a median gap of {general.median} of "
            "its bound. This is the form that an audit reports.",
        ],
    )


def bound_reading(found: Simulations) -> Reading:
    plan, sizes = found.plan, found.plan.bound_sizes
    sentences = []
    for name, curve in found.bounds.items():
        often = [size for size, share in zip(sizes, curve.broken, strict=True) if share > plan.delta]
        worst = percent(max(curve.broken))
        if often:
            outcome = f"is broken more often than δ allows at {_sizes(often, sizes)}, in up to {worst} of samples"
        elif any(curve.broken):
            outcome = f"is broken in at most {worst} of samples"
        else:
            outcome = "is never broken"
        sentences.append(
            f"{_opening(name)}, the bound {outcome}. At {sizes[-1]:,} records it is {points(curve.bound.mean[-1])} "
            f"points, and the true TD is {points(curve.td.mean[-1])}."
        )
    held = found.bounds["held"]
    vacuous = [index for index, bound in enumerate(held.bound.mean) if bound >= 1]
    if vacuous:
        sentences.append(
            f"{_opening('held')}, the bound is over 100 points, and so says nothing, up to {sizes[vacuous[-1]]:,} "
            f"records. The true TD there is {points(held.td.mean[vacuous[-1]])}."
        )
    worst_rates = [f"{_opening(name)}: {percent(max(curve.broken))}." for name, curve in found.bounds.items()]
    return Reading(
        f"The theorem allows {percent(plan.delta)} of samples to break its bound. These are the shares that break it, "
        f"at the worst sample size. {' '.join(worst_rates)}",
        sentences,
    )


def learning_reading(found: Simulations) -> Reading:
    sizes = found.plan.learning_sizes
    gaps = {name: comparison.methods["plain"].gap for name, comparison in found.learning.items()}
    sentences = []
    for name, comparison in found.learning.items():
        alike: dict[str, list[str]] = {}
        for method, label in METHODS.items():
            alike.setdefault(_equity_outcome(comparison.methods[method].gap, sizes), []).append(label.lower())
        clauses = []
        for outcome, labels in alike.items():
            verb = "is" if len(labels) == 1 else "are"
            clauses.append(f"{_joined(labels)} {verb} {outcome}")
        sentences.append(f"{_opening(name)}, {'; '.join(clauses)}.")
    ends = [f"{_opening(name)}: {points(gap.mean[-1])}." for name, gap in gaps.items()]
    return Reading(f"Plain learning has these gaps after {sizes[-1]:,} biased records. {' '.join(ends)}", sentences)


def cost_reading(found: Simulations) -> Reading:
    sizes, held = found.plan.learning_sizes, found.learning["held"]
    plain, thinned, reweighted = (held.methods[method] for method in ("plain", "downsample", "reweight"))
    at = max(range(len(sizes)), key=lambda index: abs(held.extra_td.mean[index]))
    bounds = thinned.bound.mean[-1], plain.bound.mean[-1]
    return Reading(
        f"It keeps {percent(thinned.kept[-1])} of the records. Its TD differs most from reweighting's at "
        f"{sizes[at]:,} records, where it is {points(thinned.td.mean[at])} points against "
        f"{points(reweighted.td.mean[at])}, with a gap of {points(thinned.gap.mean[at])} against "
        f"{points(reweighted.gap.mean[at])}.",
        [
            f"Beside reweighting, down-sampling's TD is {_ranking(held.extra_td, sizes)}.",
            f"Its gap is {_ranking(held.extra_gap, sizes)}. Read a gap beside TD: a coin toss has no gap.",
            f"With the small Θ, its TD is {_ranking(found.learning['scene_only'].extra_td, sizes)}.",
            f"At {sizes[-1]:,} records, Theorem 3.2 bounds TD by {points(bounds[0])} points after down-sampling and by "
            f"{points(bounds[1])} without it. The true TD is {points(thinned.td.mean[-1])} after down-sampling and "
            f"{points(plain.td.mean[-1])} for plain learning.",
        ],
    )


def _equity_outcome(gap: Band, sizes: Sequence[int]) -> str:
    for index, size in enumerate(sizes):
        if max(gap.high[index:]) <= LIMIT:
            return f"equitable from {size:,} records"
    return f"still inequitable at the end, with a gap of {points(gap.mean[-1])}"


def _ranking(extra: Band, sizes: Sequence[int]) -> str:
    """A difference is clear if its interval leaves out 0 and it is large enough to show in a table."""
    found: dict[str, list[int]] = {"larger": [], "smaller": [], "not clearly different": []}
    for size, mean, low, high in zip(sizes, extra.mean, extra.low, extra.high, strict=True):
        if low <= 0 <= high or abs(mean) < 0.0005:
            found["not clearly different"].append(size)
        elif mean > 0:
            found["larger"].append(size)
        else:
            found["smaller"].append(size)
    return "; ".join(f"{word} at {_sizes(chosen, sizes)}" for word, chosen in found.items() if chosen)


def _sizes(chosen: Sequence[int], sizes: Sequence[int]) -> str:
    if len(chosen) == len(sizes):
        return "every size"
    if len(chosen) > 2 and sizes.index(chosen[-1]) - sizes.index(chosen[0]) == len(chosen) - 1:
        return f"sizes from {chosen[0]:,} to {chosen[-1]:,} records"
    return _joined([f"{size:,}" for size in chosen]) + " records"


def _opening(name: str) -> str:
    return _WHEN[name][0].upper() + _WHEN[name][1:]


def _joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
