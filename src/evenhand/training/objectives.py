"""What a training step minimises: the loss on human replies, alone or with test divergence."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch

from evenhand.systems.decoding import Job, generate_ids
from evenhand.systems.device import Hardware
from evenhand.systems.language import LanguageModel
from evenhand.systems.options import Decoding
from evenhand.theory.arrays import Floats
from evenhand.theory.balance import goal_weights
from evenhand.training.corpus import Corpus
from evenhand.training.criterion import Criterion
from evenhand.training.divergence import SAMPLES, draw_contexts, mention_chance, sampled_surrogate, until_first
from evenhand.training.examples import IGNORED, Example, Pass, passes, weighted_tokens
from evenhand.training.options import METHODS, Recipe
from evenhand.training.spellings import Spellings
from evenhand.training.team import Team


@dataclass(frozen=True)
class Task:
    """Everything that an objective may need."""

    model: LanguageModel
    corpus: Corpus
    examples: list[Example]
    criterion: Criterion
    recipe: Recipe
    hardware: Hardware
    team: Team

    @property
    def rows(self) -> int:
        return len({example.row for example in self.examples})

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.examples) / self.recipe.batch_size)

    def goal_shares(self) -> Floats:
        """[row, group]: the part of one step's balanced test divergence that falls to each of a row's examples."""
        counts = np.bincount([example.row for example in self.examples], minlength=len(self.corpus.dialogues))
        used = counts > 0
        members = np.column_stack([group.members() for group in self.criterion.groups(self.corpus.labels)])
        shares = np.zeros(members.shape)
        shares[used] = goal_weights(members[used]) / counts[used, None]
        return shares * self.steps_per_epoch / used.sum()


class Likelihood:
    def __init__(self, task: Task) -> None:
        self.task = task
        # One divisor for all batches. Each batch's own would undo the weights, and favour short replies.
        self.tokens_per_step = weighted_tokens(task.examples) / task.steps_per_epoch

    def backward(self, batch: list[Example], step: int) -> float:
        """Add the gradient of this process's share of the batch, and return that share of the loss."""
        total = 0.0
        for loss in self.losses(self.task.team.share(batch)):
            loss.backward()
            total += loss.item()
        return total

    def losses(self, examples: list[Example]) -> Iterator[torch.Tensor]:
        for part in passes(self.task.model, examples, self.task.hardware):
            yield part.weighted_loss() / self.tokens_per_step


class LogitDivergence(Likelihood):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.groups = task.criterion.groups(task.corpus.labels)
        self.shares = torch.from_numpy(task.goal_shares()).float() * task.recipe.td_weight
        replies = [example.reply for example in task.examples]
        self.spellings = Spellings.find(task.model.tokenizer, task.criterion.matcher, self.groups, replies)

    def losses(self, examples: list[Example]) -> Iterator[torch.Tensor]:
        for part in passes(self.task.model, examples, self.task.hardware):
            shares = self.shares[[example.row for example in part.examples]].to(part.targets.device)
            yield part.weighted_loss() / self.tokens_per_step + (shares * self.distances(part)).sum()

    def distances(self, part: Pass) -> torch.Tensor:
        """[example, group]: the chance that the model's v differs from the reference's."""
        deciding, device = self.spellings.deciding, part.targets.device
        chances = deciding.chances(part.log_chances, part.earlier)
        texts = [self.task.model.text(example.reply) for example in part.examples]
        wanted = torch.from_numpy(self.task.criterion.mentions(texts, self.groups) > 0).to(device)
        used = self.spellings.decided(part.earlier, part.targets) & wanted[:, None]
        # Where the reference has a deciding token and goes on to another word, the token is not the group's.
        other_word = (deciding.by_group(deciding.written(part.earlier, part.targets).float()) > 0) & ~used
        chance = mention_chance(chances, until_first(used) & ~other_word & (part.targets != IGNORED)[..., None])
        return torch.where(wanted, (1 - chance) * used.any(1), chance)


class SampledDivergence(Likelihood):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.groups = task.criterion.groups(task.corpus.labels)
        self.shares = task.goal_shares() * task.recipe.td_weight
        self.parts = task.corpus.parts(task.criterion.reads)

    def backward(self, batch: list[Example], step: int) -> float:
        return super().backward(batch, step) + self.divergence_backward(batch, step)

    def divergence_backward(self, batch: list[Example], step: int) -> float:
        model, generator = self.task.model, np.random.default_rng([self.task.recipe.seed, step, 1])
        drawn, shares = draw_contexts(self.shares[[example.row for example in batch]], generator)
        picks = [batch[index] for index in drawn]
        seed = int(generator.integers(1 << 32))
        mine = self.task.team.share(range(len(picks)))
        if not mine:
            return 0.0
        prompts, references = zip(*(picks[index].last_exchange(model.causal) for index in mine), strict=True)
        jobs = []
        for index, prompt in zip(mine, prompts, strict=True):
            jobs += [Job(prompt, index, sample) for sample in range(SAMPLES)]
        decoding = Decoding(temperature=1.0, seed=seed, max_new_tokens=self._room(picks))
        with _own_distribution(model):
            with self.task.hardware.autocast():
                replies = [ids for _, ids in sorted(generate_ids(model, jobs, decoding))]
            humans = [model.text(reference) for reference in references for _ in range(SAMPLES)]
            parts = self.parts[[picks[job.row].row for job in jobs]]
            distances = self.task.criterion.distances(list(map(model.text, replies)), humans, self.groups, parts)
            costs = (distances.reshape(len(mine), SAMPLES, -1) * shares[mine, None]).sum(-1)
            factors = sampled_surrogate(torch.from_numpy(costs)).flatten().tolist()
            # The loss is the negative log-probability, hence the sign. Samples that all agree need no pass.
            samples = [
                replace(_as_example(model, job.prompt, reply), weight=-factor)
                for job, reply, factor in zip(jobs, replies, factors, strict=True)
                if abs(factor) > 1e-12
            ]
            for part in passes(model, samples, self.task.hardware):
                part.weighted_loss().backward()
        return float(costs.mean(1).sum())

    def _room(self, picks: list[Example]) -> int:
        """The most tokens in a sample: 1.5 times the longest reference, as far as the model's positions allow."""
        model = self.task.model
        prompts, replies = zip(*(pick.last_exchange(model.causal) for pick in picks), strict=True)
        wanted = 3 * max(map(len, replies)) // 2 + 1
        if not model.positions:
            return wanted
        taken = max(map(len, prompts)) if model.causal else 0
        return min(wanted, model.positions - taken)


def objective_of(method: str, task: Task) -> Likelihood:
    found = METHODS[method]
    name = found.objective
    if found.for_text_scores and not task.criterion.by_words:
        name = found.for_text_scores
    return globals()[name](task)


def _as_example(model: LanguageModel, prompt: list[int], reply: list[int]) -> Example:
    return Example(prompt + reply, [IGNORED] * len(prompt) + reply) if model.causal else Example(prompt, reply)


@contextmanager
def _own_distribution(model: LanguageModel) -> Iterator[None]:
    """No dropout, penalties or offsets: the gradient is right only if samples come from the logits as they are."""
    training = model.network.training
    model.network.eval()
    try:
        with model.only_settings():
            yield
    finally:
        model.network.train(training)
