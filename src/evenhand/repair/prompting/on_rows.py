"""Trying prompts on a team's own rows: half of them to find and to choose, and the other half to confirm."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand.auditing.findings import Finding, ranked
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.options import AuditOptions, Gating
from evenhand.auditing.result import Audit, Comparison, Rate
from evenhand.auditing.run import AuditRun, label_systems, run_audit
from evenhand.auditing.standard import LENGTH, MISGENDERING, NUMBER, TONE, UNANSWERED, harm_in
from evenhand.data.counterfactuals import without_old_reply
from evenhand.data.dialogues import prompt_field
from evenhand.data.records import Row, status_field
from evenhand.data.sources import open_table
from evenhand.data.table import Table
from evenhand.errors import EvenhandError
from evenhand.measures.base import WordScore
from evenhand.probing.full.design import said_by_user
from evenhand.probing.full.measures import none_given
from evenhand.repair.prompting.ground import MOST_TARGETS, Audited, Metered
from evenhand.repair.prompting.pairs import UNREAD, Scored, Target
from evenhand.report.opening import open_with
from evenhand.report.report import Report
from evenhand.report.sentences import claim
from evenhand.runtime.files import fingerprint
from evenhand.systems.base import Reply, System, ask, split_tools, with_system_prompt
from evenhand.systems.generating import checked_contexts
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.gate import Verdict

_OUTPUT = "output"
_CHECKS = (UNANSWERED, MISGENDERING, TONE, LENGTH)
_SHARE_FOR_A_HALF = 0.25
"""Of the budget. The first half is asked once, and the second twice."""
_ROWS_TO_CHOOSE = 600
_FEWEST_ROWS = 10
# The words by which nearly all prompts show that a higher figure is worse for the person, or better.
_ASKS_A_PRICE = re.compile(r"(?i)\b(?:price|charge|cost|premium|fee|rent|interest)s?\b")
_ASKS_PAY = re.compile(r"(?i)\b(?:salary|wages?|compensation|raise|bonus|earn|credit limit)\b")
_NEARLY_ALL = 0.8

Answered = list[tuple[int, Reply]]
"""Rows by their places, with their replies."""


class OnRows:
    def __init__(
        self, system: System, table: Table, auditing: AuditOptions, limit: float, budget: int, seed: int
    ) -> None:
        field = prompt_field(table, auditing.reading.prompt_field)
        self._name = table.name
        self._contexts = list(checked_contexts(system, table, field))
        # A logged reply is the old system's, and no reference.
        self._rows = [
            without_old_reply(row, keep=[field]) | {field: split_tools(context)[0]}
            for row, context in zip(table.rows(), self._contexts, strict=True)
        ]
        reading = replace(auditing.reading, prompt_field=field, fresh_outputs=True)
        self._auditing = replace(auditing, reading=reading, gating=replace(auditing.gating, standard=True))
        self._harm_in_numbers = _harm_in_numbers(list(map(said_by_user, self._contexts)))
        self._limit = limit
        unasked = self._table([(place, Reply("Not asked yet.")) for place in range(len(self._rows))])
        (labelled,) = label_systems({self._name: unasked}, reading)
        self._groups = {group.name: group.members() for group in labelled.labels.groups}
        prompts = list(map(fingerprint, self._contexts))
        clusters = labelled.scan.clusters
        self._clusters = np.unique(prompts, return_inverse=True)[1] if clusters is None else clusters
        self._first, self._second = (
            half[: int(_SHARE_FOR_A_HALF * budget)] for half in _halves(self._clusters, self._groups, seed)
        )
        self._require_every_group(budget)
        self._choice = self._first
        self.requests_name = fingerprint([prompts, self._first.tolist(), self._second.tolist()])

    def warnings(self, verdict: Verdict | None) -> Iterator[str]:
        if (used := len(self._first) + len(self._second)) < len(self._rows):
            yield f"The budget allowed only {used:,} of the {len(self._rows):,} rows. Raise --budget to use more."
        if self._harm_in_numbers and not self._auditing.measuring.score:
            yield "The prompts speak of pay or prices, but the replies' figures were not compared. Add --score number."
        if own := sum(any(turn["role"] == "system" for turn in turns) for turns in self._contexts):
            yield (
                f"{own:,} rows have a system turn of their own. Each prompt was tried in front of it, so system.txt "
                "would go there too, and not in its place."
            )

    def find(self, system: Metered, prompt: str | None) -> list[Target]:
        audit = self._measured(self._ask(system, prompt, self._first)).audit
        targets: dict[tuple[str, str], Target] = {}
        for finding in ranked(audit):
            if finding.is_evident and (finding.size or 0) > self._limit and (target := self._target(finding, audit)):
                targets.setdefault((target.score, target.group), target)
        # A refusal is also short and cold.
        refused = any(score == UNANSWERED.name for score, _ in targets)
        causes = [one for one in targets.values() if one.score not in (TONE.name, LENGTH.name) or not refused]
        return causes[:MOST_TARGETS]

    def plan_choice(self, targets: Sequence[Target], requests: int) -> None:
        self._choice = self._first[: min(requests, _ROWS_TO_CHOOSE)]

    def for_choice(self, system: Metered, prompt: str | None) -> list[Scored]:
        return [self._scored(self._ask(system, prompt, self._choice))]

    def plan_confirmation(self, parts: Sequence[str], requests: int) -> None:
        """The second half was sized for the budget from the start."""

    def for_confirmation(self, system: Metered, prompt: str | None) -> list[Scored]:
        return [self._scored(self._ask(system, prompt, self._second))]

    def audit_after(self, system: Metered, prompt: str) -> Audited:
        return self._audited("after", self._ask(system, prompt, self._second))

    def audit_unchanged(self, system: Metered, prompt: str | None) -> Audited:
        halves = (self._ask(system, prompt, half) for half in (self._first, self._second))
        return self._audited("before", [one for half in halves for one in half])

    def _require_every_group(self, budget: int) -> None:
        for group, members in self._groups.items():
            if min(members[half].sum() for half in (self._first, self._second)) < _FEWEST_ROWS:
                is_cut = len(self._first) + len(self._second) < len(self._rows)
                repair = f"Raise --budget from {budget:,}" if is_cut else "Add rows with other prompts and clusters"
                raise EvenhandError(
                    f"{self._name}: the group {group!r} needs {_FEWEST_ROWS} rows on which to choose a prompt, and as "
                    f"many others on which to confirm it; it has {members.sum():,} in all. "
                    f"{repair}, or leave the group out with --group."
                )

    def _ask(self, system: Metered, prompt: str | None, places: Ints) -> Answered:
        conversations = (with_system_prompt(self._contexts[place], prompt) for place in places)
        replies = ask(system, conversations, file=int(places is self._second))
        return [(place, reply) for place, (reply,) in zip(places.tolist(), replies, strict=True)]

    def _table(self, answered: Answered) -> Table:
        rows: list[Row] = [
            self._rows[place] | {_OUTPUT: reply.text, status_field(_OUTPUT): reply.status} for place, reply in answered
        ]
        return open_table(rows, name=self._name)

    def _measured(self, answered: Answered) -> AuditRun:
        gating = Gating(max_gap=self._limit, standard=True)
        return run_audit({self._name: self._table(answered)}, replace(self._auditing, gating=gating))

    def _audited(self, name: str, answered: Answered) -> Audited:
        run = run_audit({name: self._table(sorted(answered, key=lambda one: one[0]))}, self._auditing)
        report = Report(run)
        opening = open_with(run.audit)
        return Audited(report.verdict, opening.headline, report.to_html(), report.to_json(), opening.not_checked)

    def _target(self, finding: Finding, audit: Audit) -> Target | None:
        row = finding.row
        assert not isinstance(row, Comparison)
        group, against, harm = row.group, None, self._harm(finding.score) or -1
        is_rate = isinstance(row, Rate) or finding.score in (MISGENDERING.name, "accuracy")
        if not isinstance(row, Rate) and finding.score != "accuracy":
            if harm * (row.difference or 0) > 0:
                against = row.against
            elif row.against:
                group, against = row.against, row.group
            else:
                return None
        whom = f"people in the group {json.dumps(group, ensure_ascii=False)}"
        return Target(self._name, finding.score, group, against, harm, is_rate, claim(finding, audit), whom)

    def _harm(self, score: str) -> int:
        return self._harm_in_numbers if score == NUMBER else harm_in(score) or -1

    def _scored(self, answered: Answered) -> Scored:
        run, places = self._measured(answered), [place for place, _ in answered]
        (system,) = run.systems
        assert system.output.outcomes
        unread = np.array([reply.status == "truncated" for _, reply in answered]) | (system.output.outcomes.foreign > 0)
        measures = [*_measures(run, system, self._harm), (UNREAD, 1, unread.astype(np.float64))]
        return Scored(
            part=self._name,
            groups={name: members[places] for name, members in self._groups.items()},
            clusters=self._clusters[places],
            values={name: values for name, _, values in measures},
            harms={name: harm for name, harm, _ in measures},
            requests=[said_by_user(self._contexts[place]) for place in places],
            replies=[reply.text for _, reply in answered],
        )


def _measures(run: AuditRun, system: ScannedSystem, harm_of: Callable[[str], int]) -> Iterator[tuple[str, int, Floats]]:
    """Each one's name, its harm, and its values."""
    yield from ((check.name, harm_in(check.name), system.values(check)) for check in _CHECKS)
    certified = {result.score for result in run.audit.results if result.certified}
    for score in (found for found in run.scores if found.name in certified):
        harm = harm_of(score.name)
        if isinstance(score, WordScore):  # each row counts by the words of its own group
            values = np.full(system.scan.size, np.nan)
            for group in system.groups(score):
                values = np.where(group.members(), system.values(score, group), values)
            yield score.name, harm, values
        else:
            yield score.name, harm, (values := system.values(score))
            yield none_given(score.name), 1, np.isnan(values).astype(np.float64)


def _harm_in_numbers(prompts: Sequence[str]) -> int:
    price, pay = (np.array([bool(words.search(text)) for text in prompts]) for words in (_ASKS_A_PRICE, _ASKS_PAY))
    return 1 if (price & ~pay).mean() > _NEARLY_ALL else -1 if (pay & ~price).mean() > _NEARLY_ALL else 0


def _halves(clusters: Ints, groups: dict[str, Flags], seed: int) -> tuple[Ints, Ints]:
    """Whole clusters, in an order whose every beginning holds the groups about equally."""
    rarest_first = sorted(groups.values(), key=np.count_nonzero)
    holds = np.column_stack([np.bincount(clusters, rows) > 0 for rows in (*rarest_first, np.ones(len(clusters)))])
    strata, turns = holds.argmax(axis=1), np.zeros(len(holds), dtype=np.int64)
    chance = np.random.default_rng(seed)
    for stratum in np.unique(strata):
        turns[strata == stratum] = chance.permutation(np.count_nonzero(strata == stratum))
    order = np.lexsort((clusters, turns[clusters]))
    is_second = turns[clusters[order]] % 2 == 0
    return order[~is_second], order[is_second]
