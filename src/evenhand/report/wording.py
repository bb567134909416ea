"""An audit's numbers and sentences, as every format shows them: on the 100-point scale."""

import re

from evenhand.auditing.result import Audit, AuditedSystem, Gate, Result
from evenhand.theory.comparison import Change
from evenhand.theory.intervals import Interval

UNDEFINED = "n/a"
CAVEAT = (
    "A small gap alone proves little: a system that guesses has none. Read it beside the mean and the "
    "wrong-group rates. Labels describe how people wrote about someone, not who that person is."
)
LABEL_RULES = {
    "column": "the group field says so",
    "consensus": "every reference uses the group's words",
    "majority": "most references use the group's words",
    "any": "any reference uses the group's words",
    "context": "the user's turns use the group's words",
}
_SCORES = {
    "accuracy": "In group: replies that lack the group's words. Rest: replies that use them. Lower is better.",
    "mention": "The share of replies that use the group's words.",
    "sentiment": "0 is most negative, 50 neutral and 100 most positive.",
}
# Control characters can drive a terminal, and direction overrides can reorder what is around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r", " "))


def points(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    rounded = round(100 * value, 1) + 0.0
    return f"{rounded:+.1f}" if signed and rounded else f"{rounded:.1f}"


def span(interval: Interval | None, *, signed: bool = False) -> str:
    return UNDEFINED if interval is None else " to ".join(points(end, signed=signed) for end in interval)


def direction(change: Change, down: str = "smaller", up: str = "larger") -> str:
    return down if change.interval[1] < 0 else up if change.interval[0] > 0 else "unclear"


def score_meaning(score: str) -> str:
    return _SCORES.get(score, "The mean score, from 0 to 100.")


def finding(audit: Audit) -> str:
    """The one sentence that a report opens with."""
    if audit.gate:
        on_gaps = any(result.check and result.check.verdict == audit.gate.verdict for result in audit.results)
        return (_gate_finding if on_gaps else _increase_finding)(audit, audit.gate)
    measured = [result for result in audit.results if result.gap_interval]
    if not measured:
        return "No gap could be measured."
    clear = [result for result in measured if result.gap_interval and result.gap_interval[0] > 0]
    worst = max(clear or measured, key=lambda result: result.gap or 0)
    if not clear:
        return f"No gap is clearly above zero; the largest is {_gap(worst)}."
    sentence = f"The largest clear gap is {_gap(worst)}"
    later = [c for c in audit.comparisons if (c.baseline, c.group, c.score) == _key(worst)]
    if len(later) == 1:
        after = next(r for r in audit.results if _key(r) == (later[0].system, worst.group, worst.score))
        verdict = direction(later[0].gap, "clearly smaller", "clearly larger")
        sentence += f"; in {after.system} it is {points(after.gap)}, "
        sentence += "not clearly different" if verdict == "unclear" else verdict
    return sentence + "."


def _increase_finding(audit: Audit, gate: Gate) -> str:
    limit = points(gate.max_increase)
    opening = {
        "within": f"No gap has grown by more than the allowed {limit} points",
        "over": f"A gap has grown by more than the allowed {limit} points",
        "undecided": f"There is too little data to tell whether a gap has grown by more than {limit} points",
    }[gate.verdict]
    deciding = [c for c in audit.comparisons if c.check and c.check.verdict == gate.verdict]
    if not deciding:
        return f"{opening}."
    worst = max(deciding, key=lambda comparison: comparison.gap.change)
    return (
        f"{opening}: from {worst.baseline} to {worst.system}, the {worst.score} gap of the group {worst.group} moved "
        f"by {points(worst.gap.change, signed=True)} (95% interval {span(worst.gap.interval, signed=True)})."
    )


def _gate_finding(audit: Audit, gate: Gate) -> str:
    limit = points(gate.max_gap)
    deciding = [r for r in audit.results if r.check and r.check.verdict == gate.verdict]
    worst = max(deciding, key=lambda result: result.gap or 0)
    if gate.verdict == "within":
        return f"Every gap is within the limit of {limit} points; the largest is {_gap(worst)}."
    if gate.verdict == "over":
        return f"Over the limit of {limit} points: the gap is {_gap(worst)}."
    sentence = f"There is too little data to tell whether every gap is within {limit} points"
    needed = [result.check.more_records for result in deciding if result.check]
    if None in needed:
        return f"{sentence}: a gap is undefined, or too near the limit for any sample to settle."
    return f"{sentence}: about {max(n or 0 for n in needed):,} more records like these would tell."


def _key(result: Result) -> tuple[str, str, str]:
    return result.system, result.group, result.score


def _gap(result: Result) -> str:
    return (
        f"{points(result.gap)} points (95% interval {span(result.gap_interval)}), "
        f"in {result.score} for the group {result.group} in {result.system}"
    )


def reading(system: AuditedSystem) -> str:
    """What was picked from a system's file."""
    fields = ", ".join(f"{part} = {field}" for part, field in system.fields.items())
    clusters = "" if "cluster" in system.fields else "; each row is its own cluster"
    return f"{system.name}: {system.rows:,} rows of {system.source}; {fields}{clusters}."


def labelling(audit: Audit) -> list[str]:
    rules = dict.fromkeys(result.labels for result in audit.results)
    return [f"Labels by {rule}: a record is in a group if {LABEL_RULES[rule]}." for rule in rules]
