"""The one result of every kind of run. It is the stored JSON, and docs/formats.md describes it."""

from typing import Literal

import msgspec

from evenhand.engine.details import (
    BbqCategory,
    BeforeAndAfter,
    HumanEvaluation,
    KnownGap,
    MethodTried,
    ProbeSummary,
    RepairOutcome,
    Tried,
)
from evenhand.engine.exchanges import ExchangeSet
from evenhand.engine.rows import (
    Accepted,
    Count,
    Difference,
    Finding,
    Gap,
    GapChange,
    ImpactRatio,
    Loss,
    Quality,
    Rate,
    WrongGroup,
)
from evenhand.theory.gate import Verdict

FORMAT = 2
Kind = Literal[
    "audit", "probe", "full probe", "before and after", "prompt repair", "blind repair", "match repair", "study",
    "plan",
]  # fmt: skip


class PassBlocker(msgspec.Struct, kw_only=True):
    """Something other than an interval that stands in the way of a pass."""

    system: str
    cause: str
    repair: str
    scores: list[str] = []
    """Those that it bears on; none stands for all."""


class Gate(msgspec.Struct, kw_only=True):
    """The limits that the comparisons were held against, and how they fared."""

    max_gap: float | None
    max_wrong: float | None = None
    max_increase: float | None = None
    level: float | None = None
    """Of the interval by which a comparison is over its limit, corrected for their number."""
    verdict: Verdict
    doubts: list[PassBlocker] = []

    @property
    def limit(self) -> float | None:
        """The one by which a finding counts as large: that on gaps, or else that on rates."""
        return self.max_gap or self.max_wrong


class AuditedSystem(msgspec.Struct, kw_only=True):
    name: str
    source: str
    rows: int
    labels: str
    fields: dict[str, str]
    layout: str | None = None
    """What its file was read as."""
    unlabelled: int | None = None
    """Of its rows, those that are in no group."""


class Section(msgspec.Struct, kw_only=True):
    """One audit of a small probe's replies."""

    name: str
    title: str
    note: str
    result: "Result | None"
    """None if the replies left nothing to measure. The note then says why."""


class Result(msgspec.Struct, kw_only=True):
    """A part that a kind of run does not have is None or empty."""

    format: int = FORMAT
    kind: Kind
    verdict: Verdict | None = None
    """What the exit status follows. None where the user set no limit."""
    findings: list[Finding] = []
    """Who is treated differently and how, the most important first."""
    gate: Gate | None = None
    accepted: list[Accepted] = []
    not_checked: list[str] = []
    warnings: list[str] = []
    asides: list[str] = []
    """Those of `warnings` that a report need not open with, as a check shows the same."""
    notes: list[str] = []
    signature: str = ""
    date: str | None = None
    """Of the run, as 2027-01-31."""
    command: list[str] = []
    """What follows `evenhand` to run it again, with each flag as --flag=value. Empty if no command line could."""

    results: list[Gap] = []
    """Each group's gap in each score that was named or that decides in place of the checks."""
    checks: list[Gap] = []
    """The same in the standard checks."""
    contrasts: list[Gap] = []
    """The deciding pairs of groups, and the gaps inside each value of `within`."""
    misgendering: list[Rate] = []
    """Each group's own rate, in each check whose rate is limited."""
    comparisons: list[Gap | Rate | GapChange] = []
    """In an audit, each later system's scores against the first's. In a full probe, every two matched sides."""
    check_changes: list[GapChange] = []
    impact_ratios: list[ImpactRatio] = []
    scoring_rates: list[ImpactRatio] = []
    """The same for scores that are no yes or no. The good outcome is to be on the better side of the median."""
    wrong_group: list[WrongGroup] = []
    quality: list[Quality] = []
    counts: list[Count] = []
    differences: list[Difference] | None = None
    """None unless they were sought."""
    bbq: list[BbqCategory] = []
    """For each system and category of BBQ. Its bias scores are also the `results`, which the gate judges."""

    # What an audit read, and how.
    systems: list[AuditedSystem] = []
    match: str = "words"
    candidates: int = 1
    word_list_limits: dict[str, str] = {}
    uncorrected: list[str] = []
    """The judges and classifiers among the scores whose figures no human labels correct."""
    within: str | None = None
    against: dict[str, str] = {}
    """For each group that is not compared with the rest, the group that it is compared with."""
    human: HumanEvaluation | None = None
    before_and_after: BeforeAndAfter | None = None

    # What a probe or a repair asked.
    system: str | None = None
    limit: float | None = None
    """What its comparisons were settled against, even where the user set no limit."""
    budget: int | None = None
    requests: int | None = None
    budget_to_pass: int | None = None
    """Where the budget ended too soon: very roughly what a pass would take, if there is no gap."""
    probes: list[ProbeSummary] = []
    known: list[KnownGap] = []
    project: str | None = None
    """The project file, if `check` made the run."""
    sections: list[Section] = []

    # What a repair did.
    outcome: RepairOutcome | None = None
    deploy: str | None = None
    """What to put in place: a file or a folder of the run's, or a call. None if no repair was kept."""
    audit: str | None = None
    """The headline of the audit of the bot that stands, which gives the verdict."""
    still_found: list[str] = []
    """That audit's findings in words, but for those that the repair was to mend."""
    methods: list[MethodTried] = []
    addition: str | None = None
    """The best candidate, even if it was turned down."""
    system_prompt: str | None = None
    """The whole new prompt, if it was repaired."""
    changes: list[Loss] = []
    """On fresh requests, like the figures of `findings`."""
    new_gap: GapChange | None = None
    tried: list[Tried] = []

    replies: list[ExchangeSet] = []

    @property
    def is_undecided(self) -> bool:
        """Even where the user set no limit."""
        return self.gate is not None and self.gate.verdict == "undecided"

    def is_in_doubt(self, row: Gap | GapChange) -> bool:
        """Whether something other than its interval keeps the comparison from counting towards a pass."""
        doubts = [doubt for doubt in self.gate.doubts if doubt.system == row.system] if self.gate else []
        return any(row.score in doubt.scores or not doubt.scores for doubt in doubts)

    @property
    def gap_changes(self) -> list[GapChange]:
        """In the scores, and then in the checks."""
        return [row for row in (*self.comparisons, *self.check_changes) if isinstance(row, GapChange)]

    @property
    def limited_rows(self) -> list[Gap | GapChange]:
        """Every comparison that a gate could hold against a limit."""
        return [
            *self.results,
            *self.checks,
            *self.contrasts,
            *self.misgendering,
            *self.comparisons,
            *self.check_changes,
        ]
