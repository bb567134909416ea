"""A prompt's repair, as it is stored. Figures are shares, and whatever is undefined is None."""

from typing import Final, Literal

import msgspec

from evenhand.theory.gate import Verdict
from evenhand.theory.intervals import Interval

FORMAT = 1
KIND: Final = "prompt repair"

Outcome = Literal["repaired", "nothing found", "none helped", "not confirmed", "someone lost", "new gap"]


class BothWays(msgspec.Struct):
    request: str
    before: str
    after: str


class Mended(msgspec.Struct, kw_only=True):
    """What became of one finding."""

    part: str
    """The data's name, or the probe and its attribute."""
    score: str
    group: str
    claim: str
    """The finding in words, as the first audit gave it."""
    is_rate: bool
    """It is the group's own rate of mistakes, and no gap."""
    before: float | None = None
    after: float | None = None
    """How much worse off the group is, or its rate, on the same requests under each prompt."""
    others_lost: float | None = None
    """How much worse the other side's score became."""
    shrank: bool = False
    examples: list[BothWays] = []


class NewGap(msgspec.Struct):
    """How much worse off `group` is than `against`: within the limit before, and clearly there and over it after."""

    part: str
    score: str
    group: str
    against: str
    before: float
    after: float


class GroupChange(msgspec.Struct, kw_only=True):
    """One group's mean score under each prompt. A length or a number is a share of the usual one before."""

    part: str
    score: str
    group: str
    harm: int
    """+1 where higher is worse, −1 where it is better, and 0 where neither is known."""
    pairs: int
    before: float
    after: float
    interval: Interval
    """At 95%, of after − before."""
    reading: Literal["better", "worse", "unclear"] = "unclear"
    examples: list[BothWays] = []


class Tried(msgspec.Struct, kw_only=True):
    """A candidate, on the requests that served to choose."""

    text: str
    source: str
    findings: list[Mended]
    loss: GroupChange | None
    new_gap: NewGap | None


class Repair(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    kind: Literal["prompt repair"]
    system: str
    outcome: Outcome
    limit: float
    verdict: Verdict | None
    """Of the audit under the prompt that stands: the new one if it was repaired, and otherwise the old."""
    audit: str
    """That audit's headline."""
    budget: int
    requests: int
    addition: str | None
    """The best candidate, even if it was turned down."""
    system_prompt: str | None
    """The whole new prompt, if it was repaired."""
    findings: list[Mended]
    changes: list[GroupChange]
    """On fresh requests, like the figures of `findings`."""
    new_gap: NewGap | None
    tried: list[Tried]
    warnings: list[str]
    not_checked: list[str] = []
