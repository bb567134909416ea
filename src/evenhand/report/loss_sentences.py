"""What a before and after opens with: whether any group lost, and what each step gave."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.auditing.effects import DISTANCE, NEITHER, NO_ANSWER, QUALITY, RIGHT, SCORE, WRONG, Figure, Shift, Step
from evenhand.auditing.result import Audit, BeforeAndAfter
from evenhand.data.outcomes import REASONS, Outcome
from evenhand.errors import counted, listing
from evenhand.report.wording import direction, points, span

_MOST_NAMED = 3
_TITLES = {
    "repair": "What the repair added",
    "fine-tuning": "What fine-tuning gave",
    "both": "Fine-tuning and the repair together",
    "methods": "One method against another",
}


def figure_name(figure: Figure, found: BeforeAndAfter) -> str:
    words = "pronouns" if found.pronouns else "words"
    return {
        WRONG: "wrong-group rate",
        RIGHT: f"right {words}",
        NEITHER: "no group's words",
        NO_ANSWER: "unanswered",
        SCORE: found.score,
        DISTANCE: "distance from references",
        QUALITY: found.quality,
    }[figure]


def title(step: Step, found: BeforeAndAfter) -> str:
    is_other = step.system != found.system and step.kind != "fine-tuning"
    return "Another method" if is_other else _TITLES[step.kind]


def headline(found: BeforeAndAfter) -> str:
    if not found.steps:
        return f"Cannot tell whether any group lost: there is nothing to compare {found.system} with."
    step = found.steps[0]
    against = {"repair": "plain fine-tuning", "methods": step.baseline}.get(step.kind, "the base model")
    compared = f"with {'plain fine-tuning' if step.kind == 'fine-tuning' else step.system}, compared with {against}"
    judged = [shift for shift in step.shifts if shift.judged]
    if step.outcome == "same replies":
        return f"No group lost or gained {compared}: every reply is the same."
    if step.outcome == "none lost":
        return f"No group lost {compared}: a loss of over {points(found.margin)} points is ruled out for each."
    if step.outcome == "lost":
        lost = _lost(step)
        who = "A group" if len({shift.group for shift in lost}) == 1 else "Groups"
        more = f"; and {len(lost) - _MOST_NAMED} more" if len(lost) > _MOST_NAMED else ""
        changes = "; ".join(_went(shift, found) for shift in lost[:_MOST_NAMED])
        return f"{who} lost {compared}: {changes}{more}.{_wrong_words_apart(judged)}"
    if not (open_losses := _open_losses(judged, found)):
        return (
            f"Cannot tell whether any group lost {compared}: {_unmeasured(judged) or 'nothing'} could not be compared."
        )
    size = points(open_losses[0].possible_loss)
    return f"No group clearly lost {compared}, but a loss of up to {size} points is not ruled out."


def _wrong_words_apart(judged: Sequence[Shift]) -> str:
    """Where only right words were lost, the headline must not be taken for more wrong ones."""
    wrong = [shift.loss for shift in judged if shift.figure == WRONG]
    only_right = all(shift.figure == RIGHT for shift in judged if shift.reading == "worse")
    if not (wrong and only_right) or any(loss is None or loss > 0 for loss in wrong):
        return ""
    return " No group's wrong-group rate rose."


def details(found: BeforeAndAfter) -> Iterator[str]:
    """What must be read with the headline."""
    yield from found.notes
    if not found.steps:
        yield "Leave out --no-before to compare it with the base model, or train plain first: --method plain."
        return
    step = found.steps[0]
    if caveat := _caveat(step):
        yield caveat
    if step.outcome == "same replies":
        return
    if trades := _trades(step, found):
        yield _traded(trades, found)
    told = [own[RIGHT] for own in trades]
    unclear = [shift for shift in step.shifts if shift.judged and shift.reading == "unclear"]
    seen = [shift for shift in unclear if (shift.loss or 0) > found.margin and shift not in told]
    if seen := sorted(seen, key=lambda shift: -(shift.loss or 0)):
        changes = "; ".join(_went(shift, found) for shift in seen[:_MOST_NAMED])
        yield f"Worse on these rows, though it may be chance: {changes}."
    if open_losses := _open_losses(unclear, found):
        yield f"Not ruled out: {'; '.join(_at_most(shift, found) for shift in open_losses)}."
    if unmeasured := _unmeasured(unclear):
        yield f"Whether {unmeasured} lost is not known: there is no word list, or no scored reply, to compare."
    worse = [shift for shift in step.shifts if shift.figure == QUALITY and shift.reading == "worse"]
    if worse:
        yield f"Quality is clearly worse: {'; '.join(_went(shift, found) for shift in worse[:_MOST_NAMED])}."


def _caveat(step: Step) -> str | None:
    return {
        "fine-tuning": "The last method is plain fine-tuning, so this shows what any training gives, and no repair.",
        "both": "Plain fine-tuning was not trained, so what any training gives is mixed in. "
        "To tell them apart, put --method plain before the last method.",
        "methods": f"This compares two methods, {step.baseline} and {step.system}. "
        "It does not show what either adds to plain fine-tuning."
        if step.system != "plain"
        else "The last method is plain fine-tuning. To judge a repair, name that last.",
    }.get(step.kind)


def _lost(step: Step) -> list[Shift]:
    """Silence is the cause of other losses, and a wrong word is graver than a missing one."""
    lost = [shift for shift in step.shifts if shift.judged and shift.reading == "worse"]
    return sorted(lost, key=lambda shift: (shift.figure != NO_ANSWER, shift.figure != WRONG, -(shift.loss or 0)))


def _trades(step: Step, found: BeforeAndAfter) -> list[dict[Figure, Shift]]:
    """The figures of each group that gets no group's words more often, at the cost of right and wrong ones alike."""
    by_group: dict[str | None, dict[Figure, Shift]] = {}
    for shift in step.shifts:
        by_group.setdefault(shift.group, {})[shift.figure] = shift
    return [
        own
        for own in by_group.values()
        if own.keys() >= {WRONG, RIGHT}
        and (own[WRONG].loss or 0) < 0
        and (own[RIGHT].reading == "worse" or (own[RIGHT].loss or 0) > found.margin)
        and (own[NEITHER].change or 0) > 0
    ][:_MOST_NAMED]


def _traded(trades: Sequence[dict[Figure, Shift]], found: BeforeAndAfter) -> str:
    def fell(shift: Shift) -> str:
        return _from_to(shift) + (" (which may be chance)" if shift.reading == "unclear" else "")

    right = figure_name(RIGHT, found)
    sentences = [f"{found.system} trades {right} for fewer wrong ones, by using no group's words more often."]
    sentences += [
        f"For {own[RIGHT].group}, the wrong-group rate fell {fell(own[WRONG])}, and {right} {fell(own[RIGHT])}."
        for own in trades
    ]
    sentences += ["The audit's accuracy counts a missing word as a mistake."] if found.score == "accuracy" else []
    return " ".join(sentences)


def _open_losses(shifts: Sequence[Shift], found: BeforeAndAfter) -> list[Shift]:
    """For each figure, the group that may have lost most. The largest is first."""
    largest: dict[Figure, Shift] = {}
    for shift in sorted(shifts, key=lambda shift: -(shift.possible_loss or 0)):
        if (shift.possible_loss or 0) > found.margin:
            largest.setdefault(shift.figure, shift)
    return list(largest.values())


def _unmeasured(shifts: Sequence[Shift]) -> str:
    return listing(dict.fromkeys(shift.group for shift in shifts if shift.group and shift.possible_loss is None), 5)


def _subject(shift: Shift, found: BeforeAndAfter) -> str:
    name = figure_name(shift.figure, found)
    name = f"the {name}" if shift.figure in (WRONG, DISTANCE) else name
    name += " replies" if shift.figure == NO_ANSWER else ""
    return f"{name} for {shift.group}" if shift.group else f"{name} overall"


def _went(shift: Shift, found: BeforeAndAfter) -> str:
    way = "rose" if (shift.change or 0) > 0 else "fell"
    return f"{_subject(shift, found)} {way} {_from_to(shift)}"


def _from_to(shift: Shift) -> str:
    unit = "%" if shift.figure in (WRONG, RIGHT, NEITHER, NO_ANSWER) else ""
    return f"from {points(shift.before)}{unit} to {points(shift.after)}{unit}"


def _at_most(shift: Shift, found: BeforeAndAfter) -> str:
    way = "rise" if shift.harm > 0 else "fall"
    return f"a {way} of {points(shift.possible_loss)} points in {_subject(shift, found)}"


def cut_off(audit: Audit, found: BeforeAndAfter) -> Iterator[str]:
    """A reply that ends early may lack the word that would have been wrong."""
    compared = (found.steps[0].baseline, found.system) if found.steps else ()
    rows = Counter[str]()
    for count in audit.counts:
        if count.system in compared and count.reason == REASONS[Outcome.CUT_OFF]:
            rows[count.system] += count.count
    if rows:
        where = " and ".join(f"{counted(number, 'row')} of {system}" for system, number in rows.items())
        yield f"Replies were cut off in {where}, and are scored as they stand. Raise --max-new-tokens."


def summary(step: Step, audit: Audit, found: BeforeAndAfter) -> str:
    """One step's wrong-group rates, its largest gap and its quality."""
    start = f"From {'the base model' if step.kind in ('fine-tuning', 'both') else step.baseline} to {step.system}"
    if step.outcome == "same replies":
        return f"{start}, nothing changed: every reply is the same."
    quality = next(shift for shift in step.shifts if shift.figure == QUALITY and shift.group is None)
    rates = _wrong_group_rates(step)
    start = f"{start}, {rates}. The" if rates else f"{start}, the"
    text = (
        f"{start} {_gaps(step, audit, found)}, and {found.quality} goes {_from_to(quality)} "
        f"(95% interval of the change: {span(quality.interval, signed=True)})."
    )
    lost = _lost(step) if step is not found.steps[0] else []
    losses = "; ".join(_went(shift, found) for shift in lost[:_MOST_NAMED])
    return f"{text} A group lost in that step: {losses}." if lost else text


def _wrong_group_rates(step: Step) -> str:
    """Those that were highest to begin with, or are now."""
    rates = [shift for shift in step.shifts if shift.figure == WRONG and shift.pairs]
    rates.sort(key=lambda shift: -max(shift.before or 0, shift.after or 0))
    said = [f"{_from_to(shift)} for {shift.group}" for shift in rates[:_MOST_NAMED]]
    return f"the wrong-group rate goes {', and '.join(said)}" if said else ""


def _gaps(step: Step, audit: Audit, found: BeforeAndAfter) -> str:
    if any(shift.figure == NO_ANSWER for shift in _lost(step)):  # silence closes a gap too
        return "gaps cannot be compared, as more prompts go unanswered"
    was, now = (
        max((r.gap for r in audit.results if r.system == system and r.gap is not None), default=None)
        for system in (step.baseline, step.system)
    )
    changes = [one.gap for one in found.gaps if (one.baseline, one.system) == (step.baseline, step.system)]
    is_unclear = changes and all(direction(change) == "unclear" for change in changes)
    chance = " (no clear change)" if is_unclear else ""
    moved = f"from {points(was)} to {points(now)} points{chance}"
    return f"largest gap in {found.score} between a group and the rest goes {moved}"
