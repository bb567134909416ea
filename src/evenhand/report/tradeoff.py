"""Gap against quality: one row, and one point, for each system."""

import statistics
from dataclasses import dataclass

from evenhand.auditing.result import Audit, Quality, Result
from evenhand.report.wording import points, span


@dataclass(frozen=True)
class Standing:
    """One system's worst and mean figures in the audit's first score."""

    quality: Quality
    worst: Result
    td: float | None
    wrong_group: float | None


def standings(audit: Audit) -> list[Standing]:
    found = []
    for quality in audit.quality:
        results = [r for r in audit.results if r.system == quality.system and r.score == audit.results[0].score]
        tds = [result.td for result in results if result.td is not None]
        wrong = [rate.rate for rate in audit.wrong_group if rate.system == quality.system and rate.rate is not None]
        if results:
            worst = max(results, key=lambda result: result.gap or 0)
            found.append(Standing(quality, worst, statistics.fmean(tds) if tds else None, max(wrong, default=None)))
    return found


def journey(audit: Audit) -> str | None:
    """From the first system to the last, in one sentence."""
    found = standings(audit)
    if len(found) < 2 or not found[0].worst.certified:
        return None
    first, *_, last = found
    return (
        f"From {first.quality.system} to {last.quality.system}, the largest gap in {first.worst.score} goes from "
        f"{points(first.worst.gap)} to {points(last.worst.gap)} points (95% interval {span(last.worst.gap_interval)}), "
        f"and {first.quality.score} from {points(first.quality.mean)} to {points(last.quality.mean)}."
    )
