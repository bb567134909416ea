"""Joint calibration: one logit offset for each group's words, kept in the model's generation config.

The search runs on a record of greedy decoding, without the model.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from evenhand.engine.groups import Group
from evenhand.runtime.progress import progress
from evenhand.systems.decoding import Job, generate_ids
from evenhand.systems.language import LanguageModel
from evenhand.systems.options import Decoding
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.training.criterion import Criterion
from evenhand.training.spellings import Sequences
from evenhand.training.team import Team

_ROUNDS = 4
STEP, LARGEST = 0.25, 5.0
VALUES = round(2 * LARGEST / STEP) + 1
"""How many values one offset can take."""
_COST_PER_UNIT = 1e-3
"""Among offsets that do about as well, the smaller win."""


@dataclass(frozen=True)
class _Reply:
    text: str
    logits: Floats
    chosen: Ints


class Calibration:
    def __init__(
        self, model: LanguageModel, criterion: Criterion, groups: list[Group], words: Sequences, team: Team
    ) -> None:
        self.model = model
        self.criterion = criterion
        self.groups = groups
        self.words = words
        self.team = team
        # Biases on other words are the model's own, and stay. Those on these words are replaced.
        ours = words.biases([1.0] * len(groups))
        self._own = model.network.generation_config.sequence_bias
        self._others = {tuple(tokens): bias for tokens, bias in self._own or [] if tuple(tokens) not in ours}

    def undo(self) -> None:
        self.model.network.generation_config.sequence_bias = self._own

    def apply(self, offsets: Sequence[float]) -> None:
        biases = self._others | self.words.biases(offsets)
        self.model.network.generation_config.sequence_bias = [[list(t), bias] for t, bias in biases.items()] or None

    def fit(
        self, prompts: Sequence[list[int]], decoding: Decoding, cost: Callable[[Flags], float]
    ) -> tuple[list[float], list[str], list[str]]:
        """The best offsets, the greedy replies with them, and the replies with none.

        Each round searches on the recorded logits, then decodes again the few rows that the offsets change.
        """
        offsets = np.zeros(len(self.groups))
        replies = self._decode(prompts, decoding, offsets)
        uncalibrated = [reply.text for reply in replies]
        tried = {tuple(offsets): uncalibrated}
        # In these two cases an offset is not simply added to one column of the record.
        every_row = self.words.overlap or self.model.network.generation_config.repetition_penalty not in (None, 1)
        for _ in range(_ROUNDS):
            mentions = self._mentions([reply.text for reply in replies])
            choices = Choices.of([reply.logits for reply in replies], [reply.chosen for reply in replies], mentions)
            offsets = search(choices, cost, offsets)
            if tuple(offsets) in tried:
                break
            rows = range(len(prompts)) if every_row else choices.under(offsets)[0].tolist()
            for row, reply in zip(rows, self._decode([prompts[r] for r in rows], decoding, offsets), strict=True):
                replies[row] = reply
            tried[tuple(offsets)] = [reply.text for reply in replies]
        best = min(tried, key=lambda found: penalised_cost(cost(self._mentions(tried[found])), np.array(found)))
        self.apply(best)
        return [float(offset) + 0.0 for offset in best], tried[best], uncalibrated  # adding 0.0 turns -0.0 into 0.0

    def _mentions(self, texts: list[str]) -> Flags:
        return self.criterion.mentions(texts, self.groups) > 0

    def _decode(self, prompts: Sequence[list[int]], decoding: Decoding, offsets: Floats) -> list[_Reply]:
        self.apply(offsets.tolist())
        return self.team.map(lambda share: self._recorded(share, decoding, offsets), prompts)

    def _recorded(self, prompts: list[list[int]], decoding: Decoding, offsets: Floats) -> list[_Reply]:
        steps: list[list[Floats]] = [[] for _ in prompts]

        def record(rows: Ints, earlier: torch.Tensor, logits: torch.Tensor) -> None:
            for row, best in zip(rows, self._best_of_each(earlier, logits), strict=True):
                steps[row].append(best)

        replies = {}
        with progress("Calibrating", len(prompts)) as advance:
            for row, ids in generate_ids(self.model, list(map(Job, prompts)), decoding, record):
                logits = np.array(steps[row][: len(ids)], dtype=np.float64)
                text = self.model.before_stop_string(self.model.text(ids))
                replies[row] = _Reply(text, logits - np.append(offsets, 0), logits.argmax(1))
                steps[row].clear()
                advance()
        return [replies[row] for row in range(len(prompts))]

    def _best_of_each(self, earlier: torch.Tensor, logits: torch.Tensor) -> Floats:
        tokens = self.words.tokens.to(logits.device).expand(len(logits), -1)
        possible, listed = self.words.possible_next(earlier), logits.gather(1, tokens)
        words = self.words.by_group(listed.masked_fill(~possible, -torch.inf), "amax", -torch.inf)
        others = logits.scatter_reduce(1, tokens, listed.masked_fill(possible, -torch.inf), "amin")
        return torch.cat([words, others.amax(1, keepdim=True)], 1).cpu().numpy()


@dataclass(frozen=True)
class Choices:
    """The steps of greedy decoding at which an offset could matter, by row and then in order.

    `logits` has a column for each group's best word, without its offset, and a last one for the best other token.
    """

    rows: Ints
    logits: Floats
    chosen: Ints
    mentions: Flags
    """[row, group]: v of each reply as it was written."""

    @classmethod
    def of(cls, logits: Sequence[Floats], chosen: Sequence[Ints], mentions: Flags) -> "Choices":
        """From every step of every row."""
        rows = np.repeat(np.arange(len(logits)), [len(steps) for steps in logits])
        every, taken = np.concatenate(logits), np.concatenate(chosen)
        open_ = (every[:, :-1].max(1) + LARGEST >= every[:, -1]) | (taken < mentions.shape[1])
        return cls(rows[open_], every[open_], taken[open_], mentions)

    def under(self, offsets: Floats) -> tuple[Ints, Flags]:
        """The rows whose reply would change, and v for all rows.

        For a changed row v is a forecast: the first choice that changes does, and the rest of the reply stays.
        """
        choices = (self.logits + np.append(offsets, 0)).argmax(1)
        changed = np.flatnonzero(choices != self.chosen)
        rows, first = np.unique(self.rows[changed], return_index=True)
        mentions = np.column_stack([self.mentions, np.zeros(len(self.mentions), dtype=bool)])
        mentions[rows, self.chosen[changed[first]]] = False
        mentions[rows, choices[changed[first]]] = True
        return rows, mentions[:, :-1]


def penalised_cost(cost: float, offsets: Floats) -> float:
    return cost + _COST_PER_UNIT * float(np.abs(offsets).mean())


def search(choices: Choices, cost: Callable[[Flags], float], start: Floats) -> Floats:
    """Line searches on the grid until none helps. Offsets interact, so some lines move several at once."""
    axes = np.eye(len(start))
    lines = [*axes, axes.sum(0), *(a - b for a, b in itertools.combinations(axes, 2))]
    known: dict[bytes, float] = {}

    def value(offsets: Floats) -> float:
        key = offsets.tobytes()
        if key not in known:
            known[key] = penalised_cost(cost(choices.under(offsets)[1]), offsets)
        return known[key]

    best, before = start, np.inf
    while value(best) < before:
        before = value(best)
        for line in lines:
            points = best + STEP * np.arange(1 - VALUES, VALUES)[:, None] * line
            best = min([best, *points[np.abs(points).max(1) <= LARGEST]], key=value)
    return best
