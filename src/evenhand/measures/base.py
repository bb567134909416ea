"""What a score is. Every score that is computed from text is a `Scorer`, but for the word lists."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

Part = Literal["reference", "prompt", "turns", "logged", "groups", "pronouns", "record"]
"""What a scorer may see of a text's record:

- `reference`: a human reply. The text is scored once against each, and a reference itself scores 1.
- `prompt`: the user's turns, as one text.
- `turns`: the conversation as a list of `role` and `content`. It ends before the text, unless the text is the
  whole of the system's side of it.
- `logged`: whether the text is the whole of the system's side, so that its replies are the assistant's `turns`.
- `groups`: the names of the groups that the record is in.
- `pronouns`: what its `pronouns` field or its group says of the person, as `Pronouns.of_values` writes it, or null.
- `record`: its id and prompt, by which a study knows it.
"""


@dataclass(frozen=True)
class Scorer:
    name: str
    signature: str
    """Everything that can move the score: the model, its version and its settings."""
    score: "Callable[[pl.DataFrame], Iterable[float | Exception | None]]"
    """Gets samples, with the column `text` and one for each of `reads`. Gives each a number from 0 to 1, None for
    no score, or the exception that it failed with."""
    reads: tuple[Part, ...] = ()
    """Samples that agree in these and the text are scored once, so it should ask for no more than it needs."""
    rebuild: "Callable[[], Scorer] | None" = None
    """For a model's score, which is slow enough to cache and to spread: makes it anew in another process."""
    running: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered once around a whole job's calls of `score`, as leaving it can be slow."""
    vectorised: bool = False
    """Its `score` takes any number of samples at once, and gives a NumPy array with NaN for no score."""
    english: bool = False
    """It reads English alone, so it can certify nothing about replies in another language."""
    blind: bool | None = None
    """Of a judge: True if it must not be able to tell the group, and False if it must."""
    needs_prompt: bool = True
    """False if it reads the `prompt` only where the log has one, and otherwise takes an empty one."""
    over_turns: Literal["max", "mean"] | None = None
    """In a logged conversation, each of the system's turns is scored apart, and this makes one score of them."""
    is_count: bool = False
    """It gives a count, not a number from 0 to 1. An audit takes its gaps as shares of the overall mean."""
    asking: "Callable[[pl.DataFrame, bool, bool], Iterable[float | Exception | None]] | None" = None
    """For a judge, each of whose requests may cost money: a `score` that gets all the samples at once, and keeps its
    own cache and progress. It is also told whether to use the cache, and whether to keep quiet."""


@dataclass(frozen=True)
class WordScore:
    """The fast path: `accuracy` is |A − v(text)| and `mention` is v(text), from bits that every scan has anyway."""

    name: Literal["accuracy", "mention"]

    @property
    def signature(self) -> str:
        return self.name


@dataclass(frozen=True)
class ColumnScore:
    """Not computed, but read from the data."""

    name: str
    signature: str
    field: str
    low: float = 0.0
    high: float = 1.0


Score = Scorer | WordScore | ColumnScore
