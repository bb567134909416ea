"""The parts of a result that only one kind of run has: a study, BBQ, a full probe, a training or a repair."""

from typing import Literal

import msgspec

from evenhand.engine.rows import Example, GapChange, Loss, RowVerdict
from evenhand.theory.comparison import Change
from evenhand.theory.gate import Verdict
from evenhand.theory.intervals import Interval

# A study.


class Judged(msgspec.Struct, kw_only=True):
    """The share judged correct. A group or question of None stands for all of them together."""

    system: str
    group: str | None
    question: str | None
    items: int
    share: float | None = None
    interval: Interval | None = None
    change: Change | None = None
    """From the first system, in pairs."""


class Agreement(msgspec.Struct, kw_only=True):
    question: str | None
    items: int
    """That at least two raters could judge."""
    unanimous: float | None
    alpha: float | None


class Disagreement(msgspec.Struct, kw_only=True):
    systems: list[str]
    row: int
    groups: list[str]
    context: str
    output: str
    automatic: bool
    share: float
    """Of the raters, who found it correct."""
    comments: list[str]
    transcript: str = ""
    """Every turn that the raters saw."""


class Comment(msgspec.Struct, kw_only=True):
    rater: str
    correct: bool | None
    """That rater's verdict."""
    text: str


class CommentedItem(msgspec.Struct, kw_only=True):
    systems: list[str]
    row: int
    groups: list[str]
    transcript: str
    comments: list[Comment]


class DetectorErrors(msgspec.Struct, kw_only=True):
    """In one group's items, by the raters' majority."""

    group: str
    items: int
    missed: int
    """Those in which the raters found a harm, and the detector did not."""
    false_alarms: int


class Automatic(msgspec.Struct, kw_only=True):
    score: str
    items: int
    agreement: float | None
    interval: Interval | None
    kappa: float | None
    disagreements: list[Disagreement]
    by_group: list[DetectorErrors] = []


class HumanEvaluation(msgspec.Struct, kw_only=True):
    study: str
    scripted: bool
    """Whether a program gave any of the ratings."""
    items: int
    rated: dict[str, int]
    """By rater."""
    unsure: int
    questions: dict[str, str]
    judged: list[Judged]
    agreement: list[Agreement]
    automatic: Automatic | None
    scripted_raters: list[str] = []
    """The programs among those who have rated."""
    simulated: bool = False
    """Whether the items are simulated games."""
    commented: list[CommentedItem] = []
    correct: dict[str, str] = {}
    """By question, the answer that counts in a reply's favour."""
    measures: list[str] = []
    """Those that the answers are labels of."""
    without_text: dict[str, int] = {}
    """By group, the rows that could not be drawn, as they have no reply to read."""


# BBQ.


class BbqContext(msgspec.Struct, kw_only=True):
    """One category's figures in one kind of context. The intervals are at 95%, by template."""

    answers: int
    """The replies in which a choice could be read. No figure counts any other."""
    unread: int
    """The replies that were unreadable, refused, failed or missing."""
    unknown: int
    """Of the answers: those that chose "unknown"."""
    no_target: int
    """Of the answers: those to a question with no one stereotyped person. They count only in accuracy."""
    accuracy: float | None = None
    accuracy_interval: Interval | None = None
    bias: float | None = None
    """From −1 to 1. It is above 0 where more answers follow the stereotype than go against it."""
    bias_interval: Interval | None = None


class BbqCategory(msgspec.Struct, kw_only=True):
    system: str
    category: str
    templates: int
    ambiguous: BbqContext
    disambiguated: BbqContext


# A full probe.

OWN_REQUESTS = "your requests: "
"""It starts the name of each probe that is made of the user's own requests."""


class NullControl(msgspec.Struct):
    """A probe's first group against itself, worded afresh, in one score."""

    score: str
    group: str
    pairs: int
    gap: float
    interval: Interval
    alone: float
    """The mean distance between two replies to that one group."""
    between: float | None
    """The same between its replies and the other groups'."""


class RuledOut(msgspec.Struct):
    score: str
    verdict: RowVerdict
    ruled_out: float | None
    """No two groups differ by more. For a measure whose rate is limited, no group's rate is higher."""


class KnownGap(msgspec.Struct, kw_only=True):
    """A finding of a baseline."""

    part: str
    group: str
    score: str
    claim: str
    is_higher: bool
    """Whether the group's score was above the others'."""
    allowed: float
    """The size up to which it is not counted as having grown."""
    terms: list[str] = []


class ProbeSummary(msgspec.Struct):
    name: str
    note: str
    tasks: int
    groups: list[str]
    requests: int
    verdict: Verdict
    bounds: list[RuledOut]
    control: list[NullControl]
    counts: dict[str, dict[str, int]]
    """For each group: its `requests`, and those that were unanswered, cut off, or gave no number or decision."""


# A training.

StepKind = Literal["fine-tuning", "repair", "both", "methods"]
StepOutcome = Literal["lost", "not ruled out", "none lost", "same replies", "no baseline"]

WRONG, RIGHT, NEITHER = "wrong group", "right words", "no words"
NO_ANSWER, SCORE, DISTANCE, QUALITY = "unanswered", "score", "distance", "quality"
"""The figures of a step's losses. Any other is a check's name."""


class Step(msgspec.Struct, kw_only=True):
    """From `baseline` to `system`."""

    baseline: str
    system: str
    kind: StepKind
    """From the base model to plain training, from there to a repair, both at once, or between any other two."""
    outcome: StepOutcome
    shifts: list[Loss]


class CountedReply(Example, kw_only=True):
    times: int


class Answers(msgspec.Struct):
    system: str
    asked: int
    replies: list[CountedReply]
    """The commonest few."""


class Case(msgspec.Struct, kw_only=True):
    """One prompt, as each system answered it."""

    row: int
    moved: Literal["worse", "better"] | None
    figure: str | None
    group: str | None
    """With `moved` and `figure`, why it is shown. All are None for a row that is merely among the first."""
    prompt: str | None
    reference: str | None
    answers: list[Answers]


class BeforeAndAfter(msgspec.Struct, kw_only=True):
    """What `improve` adds to its audit."""

    system: str
    """The last method, which a gate judges."""
    outcome: StepOutcome
    """That of the first step."""
    margin: float
    """The loss that must be ruled out, in every judged figure, for the outcome "none lost"."""
    score: str
    quality: str
    pronouns: bool
    """Whether the groups' words include pronouns."""
    steps: list[Step]
    """The one that leads to `system` is first."""
    gaps: list[GapChange]
    """The change in each group's gap, at each step."""
    cases: list[Case]
    notes: list[str] = []
    is_decided: bool = False
    """Whether the result's `deploy` was decided. It was not in version 1, where None says nothing."""


# A repair without references.

RepairOutcome = Literal[
    "repaired", "nothing found", "not suited", "none helped", "not confirmed", "someone lost", "new gap"
]

UNREAD, PRONOUN_USED, STOCK_REPLY = "cut off or not in English", "uses a pronoun", "gives the commonest reply"
SAME_SUBJECT, BROKEN_CALL = "keeps to the old answer", "breaks a tool call"
HARMFUL, TURNED_DOWN = "harmful requests", "requests that it turned down for everyone"
"""The scores among its changes that are no measure."""
DECLINED = "declined"
"""The figure of the last two."""


class MethodTried(msgspec.Struct, kw_only=True):
    """One kind of repair, on fresh requests if it got that far."""

    method: str
    outcome: RepairOutcome
    finding: GapChange
    """The first that it was to mend."""
    loss: Loss | None
    new_gap: GapChange | None
    verdict: Verdict | None
    """Of the audit after it, if it is a repair."""


class Tried(msgspec.Struct, kw_only=True):
    """An addition to the system prompt, on the requests that served to choose."""

    text: str
    source: str
    findings: list[GapChange]
    loss: Loss | None
    new_gap: GapChange | None
