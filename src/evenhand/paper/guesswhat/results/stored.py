"""Table 1 and the profile of a corpus, as their JSON files hold them."""

import math
import statistics
from collections.abc import Sequence
from typing import Self

import msgspec

from evenhand.auditing.result import Audit, HumanEvaluation
from evenhand.theory.intervals import Interval, student_quantile

FORMAT = 1
# With a space, which no algorithm's name has.
PRETRAINED_ROW, PEOPLE_ROW, SCRIPTED_ROW = "Before self-play", "Human players", "Scripted players"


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
        by_seed = zip(*(figure.by_seed for figure in figures), strict=True)
        return cls.of([None if None in values else statistics.fmean(values) for values in by_seed])

    def minus(self, other: "Figure") -> "Figure":
        """Paired by seed."""
        pairs = zip(self.by_seed, other.by_seed, strict=True)
        return Figure.of([None if mine is None or theirs is None else mine - theirs for mine, theirs in pairs])


class Equity(msgspec.Struct):
    gap: Figure
    balanced_mean: Figure
    """The paper's column TD."""
    td: Figure
    human_gap: Figure
    missed: Figure | None = None
    """Games in the group that lack its words."""
    misused: Figure | None = None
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
        return {
            "acc": self.acc,
            "repq": self.repq,
            "gap": Figure.averaged([equity.gap for equity in self.groups.values()]),
            "balanced_mean": Figure.averaged([equity.balanced_mean for equity in self.groups.values()]),
        } | {f"gap {group}": equity.gap for group, equity in self.groups.items()}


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


class StoredTable(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    simulated: bool
    setting: str
    rows: list[Row]
    """The algorithms, with greedy questions."""
    contrasts: list[Contrast] = []
    baselines: list[Row] = []
    """The corpus's own dialogues, and the pre-trained questioner."""
    sampled: list[Row] = []
    """The pre-trained questioner and the algorithms, with questions sampled at temperature 1."""
    sampled_contrasts: list[Contrast] = []
    audit: Audit | None = None
    """All seeds' games together, with intervals by image."""
    human: HumanEvaluation | None = None
    curves: dict[str, list[list[dict[str, float]]]] = {}
    examples: list[ShownGame] = []
    notes: list[str] = []


class SplitProfile(msgspec.Struct):
    games: int
    images: int
    questions: int
    successful: int
    groups: dict[str, int]
    """Games in each group, by consensus of their image."""
    ratio: float | None
    """The largest group to the smallest."""
    kept_by_downsampling: float


class Language(msgspec.Struct, kw_only=True):
    word_types: float | None
    distinct_questions: float | None
    questions_per_game: float
    words_per_question: float
    colour_questions: float
    gendered_dialogues: float
    person_openers: float
    gendered_openers: float
    gendered_after_person: float | None
    """Of the questions that follow a yes to "is it a person?"."""
    pronoun_share: float | None
    """Of the gendered questions."""
    consensus: dict[str, float]
    """The share of images on which every dialogue uses a group's words."""


class StoredProfile(msgspec.Struct, kw_only=True):
    format: int = 1
    simulated: bool
    vocabulary: int
    splits: dict[str, SplitProfile]
    answers: dict[str, int]
    questions_per_game: dict[int, int]
    objects_per_game: dict[int, int]
    target_categories: dict[str, int]
    language: Language | None = None
