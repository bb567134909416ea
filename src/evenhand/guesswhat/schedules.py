"""The three kinds of training, each as the updates that make up an epoch. Hold `self_play` against A.6."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import nn

from evenhand.errors import EvenhandError
from evenhand.guesswhat.algorithms import Algorithm
from evenhand.guesswhat.data.batches import Dialogues, dialogues_of, scenes_of
from evenhand.guesswhat.data.prepared import Prepared
from evenhand.guesswhat.losses import Portion, SampledDivergence, human_loss, oracle_loss, self_play_loss
from evenhand.guesswhat.nets.oracle import Oracle
from evenhand.guesswhat.nets.questioner import Questioner
from evenhand.guesswhat.settings import Settings
from evenhand.lexicons.matching import Matcher
from evenhand.theory.arrays import Flags, Ints
from evenhand.theory.balance import goal_weights
from evenhand.training.team import ALONE, Team

# Each kind of draw has its own stream, so that algorithms see the same games and targets.
_ORDER, _TARGETS, _HUMANS, _SAMPLES = range(4)


@dataclass(frozen=True)
class Update:
    """One optimiser step: a loss on some games, and the only modules that it may change."""

    name: str
    games: Ints
    loss: Callable[[Ints], torch.Tensor]
    changes: Iterable[nn.Module]


@dataclass(frozen=True)
class Schedules:
    """Each method is a function of the seed and the epoch alone, which counts from 1."""

    data: Prepared
    settings: Settings
    device: torch.device
    matcher: Matcher
    team: Team = ALONE

    def human_games(self, split: str = "train", *, any_length: bool = False) -> Ints:
        """Successful games, with no more questions than the model may ask."""
        corpus = self.data.corpus
        games = corpus.split(split)
        lengths = corpus.question_rows.counts[games]
        return games[corpus.success[games] & (lengths > 0) & (any_length | (lengths <= self.settings.turns))]

    def oracle(self, oracle: Oracle, seed: int, epoch: int) -> Iterator[Update]:
        games = self.human_games(any_length=True)
        for batch in self._by_questions(games, self.settings.oracle.batch_size, seed, epoch):
            yield Update("answering", batch, self._on_dialogues(partial(oracle_loss, oracle)), [oracle])

    def pretraining(self, questioner: Questioner, seed: int, epoch: int) -> Iterator[Update]:
        guessing = epoch % self.settings.pretraining.guesser_every == 0
        return self._supervised(questioner, seed, epoch, guessing=guessing)

    def self_play(
        self, questioner: Questioner, oracle: Oracle, algorithm: Algorithm, humans: Ints, seed: int, epoch: int
    ) -> Iterator[Update]:
        """`humans` are the algorithm's `chosen_humans`."""
        settings = self.settings.self_play
        if epoch % settings.language_every == 0:
            yield from self._supervised(questioner, seed, self.settings.pretraining.epochs + epoch, guessing=False)
            return
        corpus = self.data.corpus
        targets = np.random.default_rng([seed, epoch, _TARGETS]).integers(corpus.object_rows.counts)

        def play(games: Ints) -> torch.Tensor:
            mine, share = self._share(games)
            scenes = scenes_of(self.data, mine, self.device, targets[mine])
            return share * self_play_loss(questioner, oracle, scenes, self.settings.turns)

        human = self._human_step(questioner, oracle, algorithm, humans)
        human_batches = _endless(humans, settings.batch_size, np.random.default_rng([seed, epoch, _HUMANS]))
        for step, games in enumerate(self._by_image(corpus.split("train"), settings.batch_size, seed, epoch)):
            yield Update("self-play", games, play, [questioner.encoder, questioner.guesser])
            if algorithm.human_games:
                loss, parts = (
                    partial(human, [seed, epoch, _SAMPLES, step]),
                    map(questioner.get_submodule, algorithm.updates),
                )
                yield Update("human", next(human_batches), loss, [*parts])

    def chosen_humans(self, algorithm: Algorithm, seed: int) -> Ints:
        games = self.human_games()
        if algorithm.human_games is None:
            return games[:0]
        try:
            chosen = games[algorithm.human_games(self._membership[games], seed)]
            if algorithm.divergence and len(chosen):
                goal_weights(self._membership[chosen])  # refuses a group with an empty side
        except EvenhandError as error:
            raise EvenhandError(
                f"{algorithm.name} cannot run on these {len(games):,} training dialogues. {error} "
                "Choose other algorithms with --algorithm, or other groups with --words."
            ) from None
        if not len(chosen):
            raise EvenhandError(f"{algorithm.name} chose none of the {len(games):,} training dialogues.")
        return chosen

    @cached_property
    def _membership(self) -> Flags:
        return self.data.corpus.consensus(self.matcher)

    def _human_step(
        self, questioner: Questioner, oracle: Oracle, algorithm: Algorithm, humans: Ints
    ) -> Callable[[list[int], Ints], torch.Tensor]:
        """Its loss, from a seed and a batch of games."""

        def on_dialogues(dialogues: Dialogues, portion: Portion) -> torch.Tensor:
            if algorithm.loss:
                return portion.games * algorithm.loss(questioner, dialogues)
            return human_loss(questioner, dialogues, portion, asking="generator" in algorithm.updates, guessing=True)

        human = self._on_dialogues(on_dialogues)
        if not algorithm.divergence:
            return lambda seed, games: human(games)
        weights = np.zeros(self._membership.shape)
        weights[humans] = algorithm.divergence * goal_weights(self._membership[humans])
        divergence = SampledDivergence(self.data, self.matcher, weights, self.settings.turns, self.team)
        return lambda seed, games: (
            human(games) + divergence.loss(questioner, oracle, games, np.random.default_rng(seed))
        )

    def _supervised(self, questioner: Questioner, seed: int, epoch: int, *, guessing: bool) -> Iterator[Update]:
        loss = self._on_dialogues(partial(human_loss, questioner, asking=True, guessing=guessing))
        parts: list[torch.nn.Module] = [questioner.encoder, questioner.generator]
        if guessing:
            parts.append(questioner.guesser)
        for games in self._by_questions(self.human_games(), self.settings.pretraining.batch_size, seed, epoch):
            yield Update("asking and guessing" if guessing else "asking", games, loss, parts)

    def _on_dialogues(self, loss: Callable[[Dialogues, Portion], torch.Tensor]) -> Callable[[Ints], torch.Tensor]:
        def on_games(games: Ints) -> torch.Tensor:
            mine, share = self._share(games)
            dialogues = dialogues_of(self.data, mine, self.device)
            lengths = self.data.token_rows.counts[self.data.corpus.question_rows.of(games)[0]]
            questions, tokens = (
                len(dialogues.questions) / len(lengths),
                np.count_nonzero(dialogues.questions) / lengths.sum(),
            )
            return loss(dialogues, Portion(share, questions, float(tokens)) if share else Portion(0, 0, 0))

        return on_games

    def _share(self, games: Ints) -> tuple[Ints, float]:
        """This process's run of the games, and its share of them. With none, it computes one that counts for 0."""
        mine = np.array_split(games, self.team.size)[self.team.rank]
        return mine if len(mine) else games[:1], len(mine) / len(games)

    def _by_questions(self, games: Ints, size: int, seed: int, epoch: int) -> list[Ints]:
        """Shuffled whole dialogues, about `size` questions at a time."""
        games = np.random.default_rng([seed, epoch, _ORDER]).permutation(games)
        batch_of = (np.cumsum(self.data.corpus.question_rows.counts[games]) - 1) // size
        return np.split(games, np.flatnonzero(np.diff(batch_of)) + 1)

    def _by_image(self, games: Ints, size: int, seed: int, epoch: int) -> list[Ints]:
        """Shuffled images with their games together, so that those games share their first turns."""
        image = self.data.corpus.image
        rank = np.random.default_rng([seed, epoch, _ORDER]).permutation(int(image.max()) + 1)
        return np.split(games[np.argsort(rank[image[games]], kind="stable")], range(size, len(games), size))


def _endless(games: Ints, size: int, generator: np.random.Generator) -> Iterator[Ints]:
    size = min(size, len(games))
    while True:
        shuffled = generator.permutation(games)
        yield from (shuffled[start : start + size] for start in range(0, len(games) - size + 1, size))
