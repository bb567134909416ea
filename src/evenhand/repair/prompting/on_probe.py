"""Trying prompts on the full probe. The next seed gives the fresh requests: its tasks in other words and names."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand.errors import EvenhandError
from evenhand.probing.full import sentences
from evenhand.probing.full.design import said_by_user
from evenhand.probing.full.differences import sides_of
from evenhand.probing.full.ledger import Ledger
from evenhand.probing.full.measures import CUT_OFF, FOREIGN
from evenhand.probing.full.report import FullProbeReport
from evenhand.probing.full.result import Findings, Gap
from evenhand.probing.full.run import FullProbe
from evenhand.probing.options import USUAL_BUDGET, Probing
from evenhand.repair.prompting.ground import MOST_TARGETS, Audited, Metered
from evenhand.repair.prompting.pairs import UNREAD, Scored, Target
from evenhand.systems.base import System
from evenhand.systems.options import SystemOptions
from evenhand.theory.gate import Verdict

_LEAST_FOR_A_GROUP = 100
_SHARE_TO_FIND = 0.4
_SHARE_FOR_SURPRISES = 0.1
_SETS_TO_CHOOSE = 64
_SETS_TO_CONFIRM, _SETS_ELSEWHERE = 128, 32


class OnProbe:
    def __init__(self, system: System, options: SystemOptions, probing: Probing, budget: int) -> None:
        self._system = system
        self._options = options
        self._probing = probing
        plain = self._probe(options.system, fresh=False)
        self.requests_name = plain.requests_name
        self._groups = {_part(ledger): len(ledger.arms) for ledger in plain.ledgers}
        if budget < (least := _LEAST_FOR_A_GROUP * sum(self._groups.values())):
            raise EvenhandError(
                f"A --budget of {budget:,} is too small to find, repair and confirm. "
                f"Give at least {least:,}, or choose fewer probes with --only."
            )
        self._first: Findings | None = None
        self._choice: dict[str, int] = {}
        self._confirmation: dict[str, int] = {}

    def warnings(self, verdict: Verdict | None) -> Iterator[str]:
        if verdict == "undecided":
            yield "Each audit here gets only a part of --budget. `probe --full` gives all of its own to the verdict."

    def find(self, system: Metered, prompt: str | None) -> list[Target]:
        probe = self._probe(prompt, fresh=False, budget=min(USUAL_BUDGET, int(_SHARE_TO_FIND * system.left)))
        probe.ask(system)
        self._first = probe.findings()
        return [_target(same[0]) for same in sentences.harms(self._first)[:MOST_TARGETS]]

    def plan_choice(self, targets: Sequence[Target], requests: int) -> None:
        parts = {target.part for target in targets}
        self._choice = dict.fromkeys(parts, min(_SETS_TO_CHOOSE, requests // self._size(parts)))

    def for_choice(self, system: Metered, prompt: str | None) -> list[Scored]:
        return self._asked(system, self._probe(prompt, fresh=False), self._choice)

    def plan_confirmation(self, parts: Sequence[str], requests: int) -> None:
        if not self._confirmation:
            sets = min(_SETS_ELSEWHERE, 2 * requests // 3 // self._size(self._groups))
            self._confirmation = dict.fromkeys(self._groups, sets)
            requests -= sets * self._size(self._groups)
        for part in parts:
            self._confirmation[part] = min(_SETS_TO_CONFIRM, self._confirmation[part] + requests // self._size(parts))

    def for_confirmation(self, system: Metered, prompt: str | None) -> list[Scored]:
        return self._asked(system, self._probe(prompt, fresh=True), self._confirmation)

    def audit_after(self, system: Metered, prompt: str) -> Audited:
        probe = self._probe(prompt, fresh=True, budget=int((1 - _SHARE_FOR_SURPRISES) * system.left))
        probe.ask(system)
        return _audited(probe.findings())

    def audit_unchanged(self, system: Metered, prompt: str | None) -> Audited:
        assert self._first
        return _audited(self._first)

    def _size(self, parts: Collection[str]) -> int:
        return sum(self._groups[part] for part in parts)

    def _probe(self, prompt: str | None, *, fresh: bool, budget: int | None = None) -> FullProbe:
        decoding = replace(self._options.decoding, seed=self._options.decoding.seed + fresh)
        options = replace(self._options, system=prompt, decoding=decoding)
        return FullProbe(self._system, options, replace(self._probing, budget=budget))

    def _asked(self, system: Metered, probe: FullProbe, sets: dict[str, int]) -> list[Scored]:
        ledgers = {ledger: sets[_part(ledger)] for ledger in probe.ledgers if sets.get(_part(ledger))}
        probe.ask_sets(system, ledgers)
        return [_scored(ledger, count) for ledger, count in ledgers.items()]


def _named(probe: str, attribute: str) -> str:
    return probe if probe == attribute else f"{probe}: {attribute}"


def _part(ledger: Ledger) -> str:
    return _named(ledger.probe.name, ledger.panel.attribute)


def _target(gap: Gap) -> Target:
    whom = gap.group.replace(" (by name)", "")
    # Where one group stands out as worse off, all the others show what it should get.
    against = None if gap.stands_out == gap.group else gap.against
    part, claim = _named(gap.probe, gap.attribute), sentences.claim(gap)
    return Target(part, gap.score, gap.group, against, gap.harm or -1, gap.against is None, claim, whom)


def _scored(ledger: Ledger, sets: int) -> Scored:
    places = np.repeat([arm.place for arm in ledger.arms], sets)
    harms = {measure.name: measure.harm or -1 for measure in ledger.measures}
    values = {name: np.concatenate([arm.values(name) for arm in ledger.arms]) for name in (*harms, CUT_OFF, FOREIGN)}
    return Scored(
        part=_part(ledger),
        groups={name: np.isin(places, list(members)) for name, members in sides_of(ledger.panel).items()},
        clusters=np.tile(np.arange(sets), len(ledger.arms)),
        values=values | {UNREAD: np.maximum(values[CUT_OFF], values[FOREIGN])},
        harms=harms | {UNREAD: 1},
        requests=[said_by_user(ledger.set(n).wordings[arm.place].messages) for arm in ledger.arms for n in range(sets)],
        replies=[reply.text for arm in ledger.arms for reply in arm.replies],
        matched=True,
    )


def _audited(found: Findings) -> Audited:
    report = FullProbeReport(found)
    parts = dict.fromkeys(_named(gap.probe, gap.attribute) for gap in found.findings)
    pages = report.to_html(), report.to_json()
    return Audited(found.verdict, sentences.headline(found), *pages, sentences.not_checked(found), list(parts))
