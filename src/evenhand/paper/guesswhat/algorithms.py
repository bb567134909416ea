"""CL, LEATHER, DS and TD: four settings of the self-play loop."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evenhand.errors import EvenhandError, alternatives, check_choice, check_range

if TYPE_CHECKING:
    from torch import Tensor

    from evenhand.paper.guesswhat.batches import Dialogues
    from evenhand.paper.guesswhat.networks import Questioner
    from evenhand.theory.arrays import Flags, Ints

PARTS = ("encoder", "generator", "guesser")


@dataclass(frozen=True)
class Algorithm:
    """What follows each self-play step: nothing, or one more step on human dialogues.

    Args:
        name: Its row in Table 1, and the name of its files.
        human_games: Chooses that step's dialogues. It gets their labels (dialogues × groups) and a seed, and gives
            row numbers, which may repeat. None means no such step.
        updates: The parts that the step changes: any of encoder, generator and guesser.
        loss: From the questioner and the dialogues to the step's loss. By default the guesser's, plus the
            generator's if `updates` has the generator.
        divergence: The weight with which that step also minimises balanced test divergence, from sampled games.

    Example:
        >>> from evenhand.guesswhat import DS, Algorithm
        >>> Algorithm("DS-all", DS.human_games, updates=("encoder", "generator", "guesser")).name
        'DS-all'
    """

    name: str
    human_games: "Callable[[Flags, int], Ints] | None" = None
    updates: Sequence[str] = ("encoder",)
    loss: "Callable[[Questioner, Dialogues], Tensor] | None" = None
    divergence: float = 0.0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w+-]*", self.name) or self.name.lower() == "pretrained":
            raise EvenhandError(f"{self.name!r} cannot name an algorithm's files. Use letters, digits, + and -.")
        for part in self.updates or ["nothing"]:
            check_choice("part to update", part, PARTS)
        check_range("divergence", self.divergence, 0)
        if self.divergence and self.human_games is None:
            raise EvenhandError(f"{self.name} needs human_games: test divergence is measured against them.")


# These import NumPy when they are called, as this module is loaded for `--help`.
def _every_game(labels: "Flags", seed: int) -> "Ints":
    import numpy as np

    return np.arange(len(labels))


def _downsampled(labels: "Flags", seed: int) -> "Ints":
    from evenhand.theory import downsample

    return downsample(labels, seed=seed)


CL = Algorithm("CL")
LEATHER = Algorithm("LEATHER", _every_game)
DS = Algorithm("DS", _downsampled)
TD = Algorithm("TD", LEATHER.human_games, updates=("encoder", "generator"), divergence=1.0)
BUILT_IN = {algorithm.name: algorithm for algorithm in (CL, LEATHER, DS, TD)}


def load_algorithms(sources: Sequence[str | Algorithm]) -> list[Algorithm]:
    algorithms = [_load(source) for source in sources or BUILT_IN]
    if len({algorithm.name.lower() for algorithm in algorithms}) < len(algorithms):
        raise EvenhandError("Two of the algorithms have the same name. Give each one once.")
    return algorithms


def _load(source: str | Algorithm) -> Algorithm:
    if isinstance(source, Algorithm):
        return source
    if ":" not in source:
        if source.upper() not in BUILT_IN:
            choices = alternatives(source.upper(), [*BUILT_IN, "FILE.py:NAME"])
            raise EvenhandError(f"Unknown algorithm {source!r}. {choices}")
        return BUILT_IN[source.upper()]
    from evenhand.runtime.functions import load_named

    found, _ = load_named(source)
    if not isinstance(found, Algorithm):
        raise EvenhandError(f"{source} is not an evenhand.guesswhat.Algorithm.")
    return found
