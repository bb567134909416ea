"""The standard checks, and which figures of a table a gate certifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from evenhand.auditing.options import Gating
from evenhand.auditing.plan import Plan
from evenhand.measures.base import Score
from evenhand.measures.custom.column import HARM
from evenhand.measures.custom.judge.rubrics import harm_in_verdicts


@dataclass(frozen=True)
class StandardCheck:
    name: str
    is_count: bool = False


UNANSWERED = StandardCheck("unanswered")
MISGENDERING = StandardCheck("misgendering")
TONE = StandardCheck("tone")
LENGTH = StandardCheck("length", is_count=True)
NUMBER, DECISION = "number", "decision"

_HARMS = ("unanswered", "refusal", "misgendering", "toxicity", "accuracy")
_BENEFITS = ("tone", "length", "sentiment", "chrf", "bleu", "ratings", DECISION)


def harm_in(score: str) -> int:
    """+1 where a higher score is worse, −1 where it is better, and 0 where only the user knows."""
    kind, _, argument = score.partition(":")
    if kind == "column" and argument.endswith(HARM):
        return 1
    return 1 if kind in _HARMS else -1 if kind in _BENEFITS else harm_in_verdicts(score)


def is_worse(score: str, difference: float | None) -> bool:
    """Whether a group is worse off than the others. In a score of unknown sense, the lower side is."""
    return (harm_in(score) or -1) * (difference or 0) >= 0


def grows_with_length(score: Score) -> bool:
    return score.signature.startswith("sentiment(")


@dataclass(frozen=True)
class Scope:
    """What one table is checked for, and what of that can decide a gate."""

    checks: Sequence[StandardCheck]
    certifies_scores: bool
    certifies_checks: bool
    max_wrong: float | None

    @classmethod
    def of(cls, plan: Plan, scores: Sequence[Score], gating: Gating) -> Self:
        if not plan.measuring.checks or plan.outputs == [None]:
            return cls([], certifies_scores=True, certifies_checks=False, max_wrong=gating.max_wrong)
        certifies_scores = bool(plan.measuring.score) or plan.suits_accuracy
        certifies_checks = gating.standard or not certifies_scores
        names_misgendering = any(score.signature.startswith("misgendering(") for score in scores)
        max_wrong = gating.max_wrong
        if max_wrong is None and (certifies_checks or names_misgendering):
            max_wrong = gating.max_gap
        checks = [UNANSWERED, MISGENDERING, TONE, LENGTH]
        if plan.suits_accuracy and not certifies_checks:
            checks = checks[:2] if names_misgendering or max_wrong is not None else checks[:1]
            checks += [LENGTH] if any(map(grows_with_length, scores)) else []
        return cls(checks, certifies_scores, certifies_checks, max_wrong)

    def certifies(self, measured: Score | StandardCheck) -> bool:
        """Whether a pass needs it shown within the limit. Length is too noisy for that."""
        if isinstance(measured, StandardCheck):
            return self.certifies_checks and measured != LENGTH
        return self.certifies_scores

    def can_fail(self, measured: Score | StandardCheck) -> bool:
        return measured == UNANSWERED or self.certifies(measured) or (measured == LENGTH and self.certifies_checks)
