"""Teaching a model to use a group's words only where it is sure of the group.

The teacher is the model itself, before this training. The loss says only how much chance goes to each group's words
and how much to all other tokens, so a withheld pronoun gives way to the model's own next choice, mostly the name.
"""

from collections.abc import Iterator

import numpy as np
import torch

from evenhand.auditing.rivals import rivalry
from evenhand.runtime.progress import progress
from evenhand.theory.arrays import Flags, Floats
from evenhand.training.examples import IGNORED, Example, Pass, passes
from evenhand.training.objectives import Likelihood, Task
from evenhand.training.spellings import Spellings

_ODDS_NEEDED = 10.0
"""On a group's words against its rivals', once the groups' sizes are allowed for."""
_LOWEST_BAR = 1.5
_SLOPE, _MOST_LOWERED, _MOST_RAISED = 4.0, 8.0, 4.0
"""In logits: a group's words move by the slope times their margin over the bar, within these limits."""
_MOST_RAISED_UNASKED = 1.5
"""In a row of no group. Without any rise there, the model learns to avoid the words altogether."""
_WEIGHT_OF_A_CHOICE = 8.0
"""Beside any other token of the reply."""
_SMALLEST_CHANCE, _SMALLEST_REST = 1e-9, 1e-6


def usual_bars(sizes: Floats, rivals: Flags) -> Floats:
    """The log odds that each group's words must reach. A model leans to the larger group, so its bar is higher."""
    head_start = np.maximum(sizes, 1) / np.maximum(rivals @ sizes, 1)
    return np.maximum(np.log(_ODDS_NEEDED * head_start), _LOWEST_BAR)


def log_odds(chances: torch.Tensor, rivals: torch.Tensor) -> torch.Tensor:
    return chances.clamp(min=_SMALLEST_CHANCE).log() - (chances @ rivals).clamp(min=_SMALLEST_CHANCE).log()


def wanted_chances(chances: torch.Tensor, rivals: torch.Tensor, bars: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    """From the teacher's chance of each group's words, what the model is to give them and, last, all other tokens.

    `own` marks the row's groups. Their rivals' words go, however sure the teacher is.
    """
    moves = (_SLOPE * (log_odds(chances, rivals) - bars)).clamp(-_MOST_LOWERED, _MOST_RAISED)
    others = moves.clamp(max=_MOST_RAISED_UNASKED).masked_fill(own.float() @ rivals > 0, -_MOST_LOWERED)
    moves = moves.where(own, others) * rivals.any(0)
    return (_with_the_rest(chances) + torch.nn.functional.pad(moves, (0, 1))).softmax(-1)


def _with_the_rest(chances: torch.Tensor) -> torch.Tensor:
    """As logarithms."""
    rest = (1 - chances.sum(-1, keepdim=True)).clamp(min=_SMALLEST_REST)
    return torch.cat([chances.clamp(min=_SMALLEST_CHANCE), rest], -1).log()


class Teacher:
    """The chance that the model, as it is now, gives each group's words along the replies of some examples."""

    def __init__(self, task: Task, examples: list[Example]) -> None:
        groups = task.goal.groups(task.corpus.labels)
        replies = [example.reply for example in task.examples]
        self._task = task
        self.spellings = Spellings.find(task.model.tokenizer, task.goal.matcher, groups, replies)
        self.rivals = torch.from_numpy(rivalry(groups)).float()
        self._chances = dict(zip(map(id, examples), task.team.map(self._read, examples), strict=True))

    def chances(self, example: Example) -> torch.Tensor:
        """[token of the reply, group]"""
        return torch.from_numpy(self._chances[id(example)])

    def sureness(self, example: Example) -> Floats:
        """Each group's log odds, at the place where some group's words are likeliest."""
        chances = self.chances(example)
        return log_odds(chances[chances.sum(-1).argmax()], self.rivals).numpy()

    @torch.inference_mode()
    def _read(self, examples: list[Example]) -> list[Floats]:
        self._task.model.network.eval()
        found = {}
        with progress("Finding where the model is unsure", len(examples)) as advance:
            for part in passes(self._task.model, examples, self._task.hardware):
                chances = self.spellings.deciding.chances(part.log_chances, part.earlier)
                for example, own, targets in zip(part.examples, chances, part.targets, strict=True):
                    found[id(example)] = own[targets != IGNORED].cpu().numpy()
                    advance()
        return [found[id(example)] for example in examples]


class Abstention(Likelihood):
    """The human-data loss, but for the choice between each group's words and all others, which follows the teacher."""

    def __init__(self, task: Task, teacher: Teacher, bars: Floats) -> None:
        super().__init__(task)
        groups, device = task.goal.groups(task.corpus.labels), task.hardware.device
        self._teacher = teacher
        self._members = torch.from_numpy(np.column_stack([group.members() for group in groups])).to(device)
        self._rivals = teacher.rivals.to(device)
        self._bars = self._rivals.new_tensor(bars)

    def losses(self, examples: list[Example]) -> Iterator[torch.Tensor]:
        for part in passes(self.task.model, examples, self.task.hardware):
            yield (part.weighted_loss() + self._correction(part)) / self.tokens_per_step

    def _correction(self, part: Pass) -> torch.Tensor:
        """Takes the human's choice out of the loss, and puts the teacher's in."""
        spellings, deciding = self._teacher.spellings, self._teacher.spellings.deciding
        live = part.targets != IGNORED
        owners = live.nonzero()[:, 0]
        taught = torch.cat([self._teacher.chances(example) for example in part.examples]).to(live.device)
        own = self._members[[example.row for example in part.examples]][owners]
        weights = 1 + (_WEIGHT_OF_A_CHOICE - 1) * taught.sum(-1, keepdim=True).clamp(max=1)
        wanted = weights * wanted_chances(taught, self._rivals, self._bars, own)

        used = spellings.decided(part.earlier, part.targets)[live]
        human = torch.cat([used, ~used.any(-1, keepdim=True)], -1).float()
        logs = _with_the_rest(deciding.chances(part.log_chances, part.earlier)[live])
        terms = ((human / human.sum(-1, keepdim=True) - wanted) * logs).sum(-1)
        # Where the reference has a deciding token and goes on to another word, there was no such choice.
        other_word = (deciding.by_group(deciding.written(part.earlier, part.targets).float())[live] > 0) & ~used
        return (terms * ~other_word.any(-1)) @ part.weights()[owners]
