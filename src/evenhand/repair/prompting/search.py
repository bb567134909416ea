"""Find, choose, confirm and audit again."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from evenhand.auditing.standard import LENGTH, MISGENDERING, TONE, UNANSWERED
from evenhand.lexicons.pronouns import Pronouns
from evenhand.repair.prompting.candidates import Candidate, built_in, written_by
from evenhand.repair.prompting.ground import Audited, Ground, Metered
from evenhand.repair.prompting.pairs import PRONOUN_USED, STOCK_REPLY, Pair, Scored, Target, changes_in
from evenhand.repair.prompting.result import GroupChange, Mended, NewGap, Outcome, Tried
from evenhand.runtime.progress import log
from evenhand.systems.base import System

# Shares of what is left of the budget at each step.
_SHARE_TO_CHOOSE, _SHARE_TO_CONFIRM = 0.25, 0.5
_WORTH_CONFIRMING = 0.75
"""The most of the first finding that a candidate may leave."""
_SHORT_ANSWERS = 0.1
"""A quantile of their lengths."""


@dataclass(frozen=True)
class Compared:
    findings: list[Mended]
    changes: Sequence[GroupChange] = ()
    new_gap: NewGap | None = None

    @property
    def loss(self) -> GroupChange | None:
        return next((change for change in self.changes if change.reading == "worse"), None)

    @property
    def outcome(self) -> Outcome:
        if self.loss or self.new_gap:
            return "someone lost" if self.loss else "new gap"
        return "repaired" if self.findings[0].shrank else "not confirmed"


@dataclass(frozen=True)
class Searched:
    outcome: Outcome
    audited: Audited
    confirmation: Compared
    tried: Sequence[Tried] = ()
    addition: str | None = None


class Search:
    def __init__(self, ground: Ground, system: Metered, old_prompt: str | None, limit: float) -> None:
        self._ground = ground
        self._system = system
        self._old = old_prompt
        self._limit = limit
        self._targets: list[Target] = []

    def with_addition(self, addition: str) -> str:
        return f"{self._old.rstrip()}\n\n{addition}" if self._old else addition

    def run(self, writer: System | None) -> Searched:
        self._targets = targets = self._ground.find(self._system, self._old)
        unconfirmed = Compared([target.unmeasured() for target in targets])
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
        audited = self._ground.audit_after(self._system, prompt)
        # A gap that only the second audit shows may be the new prompt's doing.
        if unforeseen := [part for part in audited.unforeseen if part not in parts]:
            found = self._confirm(prompt, unforeseen, [*parts, *unforeseen], share=1)
        standing = audited if found.outcome == "repaired" else self._unchanged()
        return Searched(found.outcome, standing, found, tried, best.text)

    def _unchanged(self) -> Audited:
        return self._ground.audit_unchanged(self._system, self._old)

    def _try(self, candidates: Sequence[Candidate]) -> list[Tried]:
        """With several findings, each one's best candidate is tried together with the others' too."""
        prompts = len(candidates) + 2
        self._ground.plan_choice(self._targets, int(_SHARE_TO_CHOOSE * self._system.left) // prompts)
        before = self._ground.for_choice(self._system, self._old)

        def tried(candidate: Candidate) -> Tried:
            log.info("%s", f"Trying: {candidate.text}")
            after = self._ground.for_choice(self._system, self.with_addition(candidate.text))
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
        best = (min(harmless, key=lambda one: _left_of(one.findings[place])) for place in range(len(self._targets)))
        if harmless and len(texts := list(dict.fromkeys(one.text for one in best))) > 1:
            found.append(tried(Candidate(" ".join(texts), "combined")))
        return found

    def _confirm(self, prompt: str, deepened: Sequence[str], by_group: Sequence[str], share: float) -> Compared:
        self._ground.plan_confirmation(deepened, int(share * self._system.left) // 2)
        before, after = (self._ground.for_confirmation(self._system, one) for one in (self._old, prompt))
        found = self._compare(before, after, by_group)
        # The loss may be one group's, in a part whose groups were only looked at together.
        closer = self._compare(before, after, [*by_group, found.loss.part]) if found.loss else found
        return closer if closer.loss else found

    def _compare(self, before: Sequence[Scored], after: Sequence[Scored], by_group: Sequence[str]) -> Compared:
        targets = self._targets
        about_pronouns = {target.part for target in targets if target.score == MISGENDERING.name}
        pairs = {}
        for old, new in zip(before, after, strict=True):
            part, ((commonest, _),) = new.part, Counter(new.replies).most_common(1)
            both = old, _with_brush_offs_unanswered(old, new)
            pairs[part] = Pair(
                *(_with_signs_of_silence(one, commonest, pronouns=part in about_pronouns) for one in both)
            )
        new_gaps = (gap for part in dict.fromkeys(by_group) for gap in pairs[part].new_gaps(self._limit))
        return Compared(
            [pairs[target.part].mended(target, len(targets)) for target in targets],
            changes_in([(pair, part in by_group) for part, pair in pairs.items()], targets, self._limit),
            max(new_gaps, key=lambda gap: gap.after, default=None),
        )


def _with_brush_offs_unanswered(before: Scored, after: Scored) -> Scored:
    """A refusal is not mended by a reply far shorter than the bot's short answers, such as a bare "No."."""
    was, lengths = before.values[UNANSWERED.name], before.values[LENGTH.name]
    answers = lengths[(was == 0) & ~np.isnan(lengths)]
    if not answers.size:
        return after
    is_brush_off = (was == 1) & (after.values[LENGTH.name] < np.quantile(answers, _SHORT_ANSWERS) / 2)
    counted_as = {UNANSWERED.name: 1.0, LENGTH.name: np.nan, TONE.name: np.nan}
    values = {name: np.where(is_brush_off, value, after.values[name]) for name, value in counted_as.items()}
    return replace(after, values=after.values | values)


def _with_signs_of_silence(scored: Scored, commonest: str | None, *, pronouns: bool) -> Scored:
    """A bot can close a gap by telling everyone the same, or by using no pronouns, and no check counts that."""
    signs = {STOCK_REPLY: [reply == commonest for reply in scored.replies]}
    if pronouns:
        known = Pronouns()
        pattern = re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, known.forms.keys() - known.ordinary))})\b")
        signs[PRONOUN_USED] = [bool(pattern.search(reply or "")) for reply in scored.replies]
    values = {name: np.array(flags, dtype=np.float64) for name, flags in signs.items()}
    return replace(scored, values=scored.values | values, harms=scored.harms | dict.fromkeys(signs, 0))


def _is_harmless(tried: Tried) -> bool:
    return tried.loss is None and tried.new_gap is None


def _left_of(finding: Mended) -> float:
    """A gap that closes because the other side loses has not closed."""
    return 1.0 if finding.after is None else abs(finding.after) + max(finding.others_lost or 0, 0)


def _is_promising(tried: Tried) -> bool:
    lead = tried.findings[0]
    is_smaller = lead.after is not None and abs(lead.after) < _WORTH_CONFIRMING * (lead.before or 0)
    return is_smaller and _is_harmless(tried)


def _cost(tried: Tried) -> float:
    """To a point, so that of candidates that do equally well the first is kept, which is the plainest."""
    return round(sum(map(_left_of, tried.findings)), 2)
