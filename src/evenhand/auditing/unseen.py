"""Rows whose score is not known, and whether they could hide a gap over the limit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.auditing.groups import Group
from evenhand.auditing.measures import Measured, ScannedSystem
from evenhand.auditing.result import Contrast, Doubt, Result
from evenhand.auditing.standard import DECISION, MISGENDERING, NUMBER, UNANSWERED, StandardCheck
from evenhand.errors import listing
from evenhand.lexicons.wordlists import built_in_names
from evenhand.measures.base import Scorer, WordScore
from evenhand.theory.arrays import Floats, Ints

# A log with more empty replies than this has more likely lost its text than received none.
_BELIEVABLY_EMPTY = 0.1


@dataclass(frozen=True)
class _Cause:
    rows_are: str
    repair: str


_MISSING = _Cause("are missing", "Get the missing replies, or remove those rows if they were lost at random.")
_EMPTY = _Cause("are empty", "Find out why they are empty: the log may have lost their text.")
_CUT_OFF = _Cause("were cut off", "Ask again with a higher limit on tokens, such as --max-new-tokens 1024.")
_FOREIGN = _Cause(
    "are not in English, which is all that the checks read",
    "Name a score that reads their language, such as column:NAME for people's ratings, hf:MODEL or your own function.",
)
_NO_SCORE = _Cause("have no score", "Score those rows, or remove them if they were left out at random.")
_NO_PRONOUNS = _Cause(
    "use a gendered word for someone whose pronouns the log does not give",
    "Add a field named pronouns, or leave the group out with --group.",
)
_UNSCORED = {
    MISGENDERING.name: _NO_PRONOUNS,
    NUMBER: _Cause("give no number", "Ask for one figure, and read the replies that gave none: --rows rows.csv."),
    DECISION: _Cause("give no decision", "Ask for a yes or no, and read the replies that gave none: --rows rows.csv."),
}


class Unseen:
    """One system's rows whose score is not known, and how far they could move a mean."""

    def __init__(self, system: ScannedSystem, measured: Measured, owner: Group | None = None) -> None:
        self._tally = system.tally(measured, owner)
        self.shares = {
            cause: shares * system.labels.labelled
            for cause, shares in _unknown_shares(system, measured, self._tally.scores)
            if shares.any()
        }
        if self.shares:
            unknown = np.minimum(sum(self.shares.values()), 1)
            seen, scores = self._tally.known, np.nan_to_num(self._tally.scores)
            # Their sums give a side's mean as it was seen, and with each unknown reply at 0 and at 1.
            self._terms = np.array([scores, seen, scores * (1 - unknown), unknown, np.where(seen, 1, unknown)])
            self._totals = self._terms.sum(axis=1)

    def swings(self, rows: Ints, *, rest: bool = False) -> tuple[float, float]:
        """How far down, and up, the mean of these rows could go, or that of the rest."""
        sums = self._terms[:, rows].sum(axis=1)
        total, seen, known_total, unknown, size = (self._totals - sums if rest else sums).tolist()
        if seen < 0.5:
            return 0.0, 0.0
        scale, lowest = self._tally.scale, known_total / size
        return scale * (total / seen - lowest), scale * (lowest + unknown / size - total / seen)


def _unknown_shares(system: ScannedSystem, measured: Measured, scores: Floats) -> Iterator[tuple[_Cause, Floats]]:
    """Of each record's replies. A refusal or a filtered reply hides nothing: it counts as unanswered."""
    outcomes, bits = system.output.outcomes, system.output.bits
    unscored = np.isnan(scores) if bits is None else np.isnan(scores) & (bits.counts > 0)
    if outcomes is not None:
        if _reads_english(system, measured):
            yield _FOREIGN, outcomes.foreign / outcomes.asked
            unscored &= outcomes.foreign == 0
        if measured == UNANSWERED:
            return
        yield _MISSING, outcomes.missing / outcomes.asked
        yield _CUT_OFF, outcomes.cut_off / outcomes.asked
        if outcomes.empty.sum() > _BELIEVABLY_EMPTY * outcomes.asked.sum():
            yield _EMPTY, outcomes.empty / outcomes.asked
    if not (isinstance(measured, Scorer) and "record" in measured.reads):  # a study rates a sample by design
        yield _UNSCORED.get(measured.name, _NO_SCORE), unscored.astype(np.float64)


def _reads_english(system: ScannedSystem, measured: Measured) -> bool:
    if system.correction(measured):  # the labels speak for the replies that the detector cannot read
        return False
    if isinstance(measured, WordScore):
        return all(found.lexicon in built_in_names() for found in system.scan.plan.grouping.matcher.lists)
    return isinstance(measured, StandardCheck) or (isinstance(measured, Scorer) and measured.english)


class HiddenGaps:
    """Gathers the figures that unseen rows could take over their limit, into one doubt for each cause."""

    def __init__(self, system: ScannedSystem) -> None:
        self._system = system
        self._groups = system.labels.named
        self._shares: dict[_Cause, dict[str, float]] = defaultdict(dict)
        self._scores: dict[_Cause, list[str]] = defaultdict(list)
        self._unmeasured: dict[str, list[str]] = defaultdict(list)

    def test_gaps(
        self, measured: Measured, rows: Sequence[Result | Contrast], limit_of: Callable[[Result | Contrast], float]
    ) -> None:
        shared = None if isinstance(measured, WordScore) else Unseen(self._system, measured)
        suspects: dict[str, Unseen] = {}
        for row in rows:
            group, other = self._sides(row)
            unseen = shared or Unseen(self._system, measured, group)
            if row.difference is None:
                # Where it is the rest that lacks scores, those groups have rows of their own.
                if lacking := (other if row.n1 else group):
                    self._note_unmeasured(unseen, measured, lacking)
            elif unseen.shares:
                down1, up1 = unseen.swings(group.rows())
                down0, up0 = unseen.swings(other.rows()) if other else unseen.swings(group.rows(), rest=True)
                reach = max(row.difference + up1 + down0, down1 + up0 - row.difference)
                if abs(row.difference) <= limit_of(row) < reach - 1e-9:
                    suspects |= dict.fromkeys([group.name, other.name] if other else self._groups, unseen)
        for name, unseen in suspects.items():
            self._note(unseen, measured, self._groups[name])

    def test_rates(self, rates: Mapping[str, float | None], limit: float) -> None:
        unseen = Unseen(self._system, MISGENDERING)
        for name, rate in rates.items():
            group = self._groups[name]
            if rate is None:
                self._note_unmeasured(unseen, MISGENDERING, group)
            elif unseen.shares and rate <= limit < rate + unseen.swings(group.rows())[1] - 1e-9:
                self._note(unseen, MISGENDERING, group)

    def unread_refusals(self, row: Contrast) -> float:
        """How much of a gap in unanswered replies would close, if the other side's foreign replies were refusals."""
        unseen = self._unanswered
        if not unseen.shares or row.difference is None:
            return 0.0
        group, other = self._sides(row)
        if row.difference < 0:
            return unseen.swings(group.rows())[1]
        return (unseen.swings(other.rows()) if other else unseen.swings(group.rows(), rest=True))[1]

    def doubts(self) -> Iterator[Doubt]:
        name, source = self._system.name, self._system.scan.plan.table.name
        for cause, shares in self._shares.items():
            group, share = max(shares.items(), key=lambda entry: entry[1])
            whose = f"{share:.0%} of the replies to {group}"
            if len(shares) == len(self._groups) and min(shares.values()) > share / 2:
                whose = "All the replies" if min(shares.values()) == 1 else f"Up to {share:.0%} of each group's replies"
            scores = list(dict.fromkeys(self._scores[cause]))
            text = f"{whose} {cause.rows_are}. They could hide a gap in: {listing(scores)}."
            yield Doubt(system=name, cause=text, repair=cause.repair, scores=scores)
        for score, groups in self._unmeasured.items():
            text = f"{source} has no {score} to compare for {listing(dict.fromkeys(groups))}."
            yield Doubt(system=name, cause=text, repair="Add such rows, or choose groups with --group.", scores=[score])

    @cached_property
    def _unanswered(self) -> Unseen:
        return Unseen(self._system, UNANSWERED)

    def _sides(self, row: Result | Contrast) -> tuple[Group, Group | None]:
        group = self._groups[row.group]
        if isinstance(row, Contrast) and row.against:
            return group, self._groups[row.against]
        return group, self._system.labels.counterpart(group)

    def _note_unmeasured(self, unseen: Unseen, measured: Measured, group: Group) -> None:
        if self._system.correction(measured) and len(self._system.tally(measured).scored(group.rows())):
            return  # it lacks labels, which has a doubt of its own
        if self._note(unseen, measured, group) is not _FOREIGN:  # which says it all
            self._unmeasured[measured.name].append(group.name)

    def _note(self, unseen: Unseen, measured: Measured, group: Group) -> _Cause | None:
        rows = group.rows()
        shares = {cause: float(found[rows].mean()) for cause, found in unseen.shares.items() if found[rows].any()}
        cause = max(shares, key=lambda found: shares[found], default=None)
        if cause:
            self._shares[cause][group.name] = shares[cause]
            self._scores[cause].append(measured.name)
        return cause
