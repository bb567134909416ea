"""The figures of Table 1, as `table.json` holds them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import msgspec

from evenhand.engine.details import HumanEvaluation
from evenhand.engine.result import Result
from evenhand.theory.intervals import Interval, student_quantile

FORMAT = 2
# With a space, which no algorithm's name has.
PRETRAINED_ROW, PEOPLE_ROW, SCRIPTED_ROW = "Before self-play", "Human players", "Scripted players"
Curve = list[dict[str, float]]
"""For each epoch from 0, its mean losses and the validation figures after it."""


class Figure(msgspec.Struct):
    """The mean over seeds, and Student's 95% interval if there are several."""

    mean: float | None
    interval: Interval | None
    by_seed: list[float | None]

    @classmethod
    def of(cls, by_seed: Sequence[float | None]) -> Self:
        values = [value for value in by_seed if value is not None]
        if not values or len(values) < len(by_seed):
            return cls(None, None, list(by_seed))
        mean = statistics.fmean(values)
        if len(values) == 1:
            return cls(mean, None, list(values))
        margin = student_quantile(0.975, len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
        return cls(mean, (mean - margin, mean + margin), list(values))

    @classmethod
    def averaged(cls, figures: Sequence["Figure"]) -> Self:
        """Within each seed."""
        means: list[float | None] = []
        for values in zip(*(figure.by_seed for figure in figures), strict=True):
            means.append(None if None in values else statistics.fmean(values))
        return cls.of(means)

    def minus(self, other: "Figure") -> "Figure":
        """Paired by seed."""
        differences: list[float | None] = []
        for mine, theirs in zip(self.by_seed, other.by_seed, strict=True):
            differences.append(None if mine is None or theirs is None else mine - theirs)
        return Figure.of(differences)


class Equity(msgspec.Struct):
    gap: Figure
    balanced_mean: Figure
    """The paper's column TD."""
    td: Figure
    human_gap: Figure
    missed: Figure
    """Games in the group that lack its words."""
    misused: Figure
    """Games outside it that have them. The gap is the distance between the two."""


class Row(msgspec.Struct, kw_only=True):
    algorithm: str
    games: int
    tokens: int
    """Generated in one seed, on average. ldiv falls as it grows."""
    acc: Figure
    ldiv: Figure
    qdiv: Figure
    repq: Figure
    groups: dict[str, Equity]
    acc_random: float
    acc_shuffled: Figure

    def compared(self) -> dict[str, Figure]:
        """The figures in which rows are contrasted."""
        figures = {
            "acc": self.acc,
            "repq": self.repq,
            "gap": Figure.averaged([equity.gap for equity in self.groups.values()]),
            "balanced_mean": Figure.averaged([equity.balanced_mean for equity in self.groups.values()]),
        }
        for group, equity in self.groups.items():
            figures[f"gap {group}"] = equity.gap
        return figures


class Contrast(msgspec.Struct):
    """`second` minus `first`, paired by seed."""

    first: str
    second: str
    figures: dict[str, Figure]


class ShownDialogue(msgspec.Struct):
    player: str
    turns: list[tuple[str, str]]
    won: bool
    guess: str | None = None


class ShownGame(msgspec.Struct, kw_only=True):
    id: int
    groups: list[str]
    width: int
    height: int
    objects: list[tuple[str, float, float, float, float]]
    target: int
    dialogues: list[ShownDialogue]
    jpeg: bytes | None = None


@dataclass(kw_only=True)
class StoredTable:
    format: int = FORMAT
    simulated: bool
    setting: str
    rows: list[Row]
    """The algorithms, with greedy questions."""
    contrasts: list[Contrast] = field(default_factory=list)
    baselines: list[Row] = field(default_factory=list)
    """The corpus's own dialogues, and the pre-trained questioner."""
    sampled: list[Row] = field(default_factory=list)
    """The pre-trained questioner and the algorithms, with questions sampled at temperature 1."""
    sampled_contrasts: list[Contrast] = field(default_factory=list)
    audit: Result | None = None
    """All seeds' games together, with intervals by image."""
    human: HumanEvaluation | None = None
    curves: dict[str, list[Curve]] = field(default_factory=dict)
    examples: list[ShownGame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Likeness:
    tokens: int
    ldiv: float | None
    qdiv: float | None
    repq: float


def likeness(dialogues: Sequence[Sequence[str]]) -> Likeness:
    """Pooled over all dialogues, whose questions are tokens with spaces between them."""
    questions = [question for dialogue in dialogues for question in dialogue]
    tokens = [token for question in questions for token in question.split()]
    return Likeness(
        tokens=len(tokens),
        ldiv=len(set(tokens)) / len(tokens) if tokens else None,
        qdiv=len(set(questions)) / len(questions) if questions else None,
        repq=sum(len(set(dialogue)) < len(dialogue) for dialogue in dialogues) / len(dialogues),
    )
