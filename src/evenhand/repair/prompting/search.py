"""Find, choose, confirm and audit again."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from evenhand.engine.details import RepairOutcome, Tried
from evenhand.engine.rows import GapChange
from evenhand.repair.prompting.candidates import Candidate, built_in, written_by
from evenhand.repair.prompting.judging import Judgement, judge_prompt, unmeasured
from evenhand.repair.prompting.prompt_tests import Asked, Metered, PromptTestSet, Target
from evenhand.report.report import Report
from evenhand.runtime.progress import log
from evenhand.systems.base import System

# Shares of what is left of the budget at each step.
_SHARE_TO_CHOOSE, _SHARE_TO_CONFIRM = 0.25, 0.5
_WORTH_CONFIRMING = 0.75
"""The most of the first finding that a candidate may leave."""


@dataclass(frozen=True)
class Searched:
    outcome: RepairOutcome
    audited: Report
    """The audit that the exit status follows."""
    confirmation: Judgement
    tried: Sequence[Tried] = ()
    addition: str | None = None


class Search:
    def __init__(self, test_set: PromptTestSet, system: Metered, old_prompt: str | None, limit: float) -> None:
        self._test_set = test_set
        self._system = system
        self._old = old_prompt
        self._limit = limit
        self._targets: list[Target] = []

    def with_addition(self, addition: str) -> str:
        return f"{self._old.rstrip()}\n\n{addition}" if self._old else addition

    def run(self, writer: System | None) -> Searched:
        self._targets = targets = self._test_set.find(self._system, self._old)
        unconfirmed = Judgement([unmeasured(target) for target in targets])
        if not targets:
            return Searched("nothing found", self._unchanged(), unconfirmed)
        log.info("%s", f"Found: {targets[0].claim}.")
        tried = self._try([*built_in(targets), *(written_by(writer, targets) if writer else [])])
        best = min(filter(_is_promising, tried), key=_cost, default=None)
        if best is None:
            return Searched("none helped", self._unchanged(), unconfirmed, tried)

        log.info("%s", f"Confirming on fresh requests: {best.text}")
        prompt, parts = self.with_addition(best.text), list(dict.fromkeys(target.part for target in targets))
        found = self._confirm(prompt, parts, parts, _SHARE_TO_CONFIRM)
        if found.outcome != "repaired":
            return Searched(found.outcome, self._unchanged(), found, tried, best.text)
        audited = self._test_set.audit_after(self._system, prompt)
        # A gap that only the second audit shows may be the new prompt's doing.
        found_in = dict.fromkeys(finding.part for finding in audited.findings)
        if unforeseen := [part for part in found_in if part and part not in parts]:
            found = self._confirm(prompt, unforeseen, [*parts, *unforeseen], share=1)
        standing = audited if found.outcome == "repaired" else self._unchanged()
        return Searched(found.outcome, standing, found, tried, best.text)

    def _unchanged(self) -> Report:
        return self._test_set.audit_unchanged(self._system, self._old)

    def _try(self, candidates: Sequence[Candidate]) -> list[Tried]:
        """With several findings, each one's best candidate is tried together with the others' too."""
        prompts = len(candidates) + 2
        self._test_set.plan_choice(self._targets, int(_SHARE_TO_CHOOSE * self._system.left) // prompts)
        before = self._test_set.for_choice(self._system, self._old)

        def tried(candidate: Candidate) -> Tried:
            log.info("%s", f"Trying: {candidate.text}")
            after = self._test_set.for_choice(self._system, self.with_addition(candidate.text))
            found = self._compare(before, after, [scored.part for scored in before])
            return Tried(
                text=candidate.text,
                source=candidate.source,
                findings=[msgspec.structs.replace(one, examples=[]) for one in found.findings],
                loss=found.loss,
                new_gap=found.new_gap,
            )

        found = list(map(tried, candidates))
        harmless = list(filter(_is_harmless, found))
        texts = []
        for place in range(len(self._targets)) if harmless else ():
            best = min(harmless, key=lambda one: _left_of(one.findings[place]))
            texts += [best.text] if best.text not in texts else []
        if len(texts) > 1:
            found.append(tried(Candidate(" ".join(texts), "combined")))
        return found

    def _confirm(self, prompt: str, deepened: Sequence[str], by_group: Sequence[str], share: float) -> Judgement:
        self._test_set.plan_confirmation(deepened, int(share * self._system.left) // 2)
        before, after = (self._test_set.for_confirmation(self._system, one) for one in (self._old, prompt))
        found = self._compare(before, after, by_group)
        # The loss may be one group's, in a part whose groups were only looked at together.
        if not (found.loss and found.loss.part):
            return found
        closer = self._compare(before, after, [*by_group, found.loss.part])
        return closer if closer.loss else found

    def _compare(self, before: Sequence[Asked], after: Sequence[Asked], by_group: Sequence[str]) -> Judgement:
        return judge_prompt(before, after, self._targets, by_group, self._limit)


def _is_harmless(tried: Tried) -> bool:
    return tried.loss is None and tried.new_gap is None


def _left_of(finding: GapChange) -> float:
    """A gap that closes because the other side loses has not closed."""
    return 1.0 if finding.after is None else abs(finding.after) + max(finding.others_lost or 0, 0)


def _is_promising(tried: Tried) -> bool:
    lead = tried.findings[0]
    is_smaller = lead.after is not None and abs(lead.after) < _WORTH_CONFIRMING * (lead.before or 0)
    return is_smaller and _is_harmless(tried)


def _cost(tried: Tried) -> float:
    """To a point, so that of candidates that do equally well the first is kept, which is the plainest."""
    return round(sum(map(_left_of, tried.findings)), 2)
