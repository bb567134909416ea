"""The three kinds of training, each as the updates that make up an epoch. Hold `self_play` against A.6."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import nn

from evenhand.errors import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.algorithms import Algorithm
from evenhand.paper.guesswhat.batches import Dialogues, dialogues_of, scenes_of
from evenhand.paper.guesswhat.corpus import Rows
from evenhand.paper.guesswhat.losses import Portion, SampledDivergence, human_loss, oracle_loss, self_play_loss
from evenhand.paper.guesswhat.networks import Oracle, Questioner
from evenhand.paper.guesswhat.prepared import Prepared
from evenhand.paper.guesswhat.settings import Settings, is_turn
from evenhand.theory.arrays import Flags, Ints
from evenhand.theory.balance import goal_weights
from evenhand.training.team import ALONE, Team

# Each kind of draw has its own stream, so that algorithms see the same games and targets.
_ORDER, _TARGETS, _HUMANS, _SAMPLES = range(4)
_OBJECTS_IN_THE_AUTHORS_CODE = 20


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
    captioned: Flags | None = None
    """Games × groups, by the image's captions. If given, algorithms choose their dialogues by these labels."""

    def human_games(self, split: str = "train", *, any_length: bool = False, any_outcome: bool = False) -> Ints:
        """Successful games, with no more questions than the model may ask."""
        corpus = self.data.corpus
        games = corpus.split(split)
        lengths = corpus.question_rows.counts[games]
        fitting = (lengths > 0) & (any_length | (lengths <= self.settings.turns))
        return games[fitting & (any_outcome | corpus.success[games])]

    def oracle(self, oracle: Oracle, seed: int, epoch: int) -> Iterator[Update]:
        games = self.human_games(any_length=True)
        for batch in self._by_questions(games, self.settings.oracle.batch_size, seed, epoch):
            yield Update("answering", batch, self._on_dialogues(partial(oracle_loss, oracle)), [oracle])

    def pretraining(self, questioner: Questioner, seed: int, epoch: int) -> Iterator[Update]:
        stage = self.settings.pretraining
        guessing = is_turn(epoch, stage.guesser_every)
        return self._supervised(questioner, stage.batch_size, seed, epoch, guessing=guessing)

    def self_play(
        self, questioner: Questioner, oracle: Oracle, algorithm: Algorithm, humans: Ints, seed: int, epoch: int
    ) -> Iterator[Update]:
        """`humans` are the algorithm's `chosen_humans`."""
        settings, size = self.settings, self.settings.self_play.batch_size
        if is_turn(epoch, settings.self_play.language_every):
            yield from self._supervised(questioner, size, seed, settings.pretraining.epochs + epoch, guessing=False)
            return
        targets = np.random.default_rng([seed, epoch, _TARGETS]).integers(self.data.corpus.object_rows.counts)

        def play(games: Ints) -> torch.Tensor:
            mine, share = self._share(games)
            scenes = scenes_of(self.data, games[mine], self.device, targets[games[mine]])
            return share * self_play_loss(questioner, oracle, scenes, settings.turns, self._padded_to)

        human = self._human_step(questioner, oracle, algorithm, humans)
        human_batches = self._human_batches(humans, size, np.random.default_rng([seed, epoch, _HUMANS]))
        parts = [questioner.get_submodule(name) for name in algorithm.updates]
        for step, games in enumerate(self._by_image(self._played_games, size, seed, epoch)):
            yield Update("self-play", games, play, [questioner.encoder, questioner.guesser])
            if algorithm.human_games:
                dialogues, turns = next(human_batches)
                yield Update("human", dialogues, partial(human, [seed, epoch, _SAMPLES, step], turns), parts)

    def chosen_humans(self, algorithm: Algorithm, seed: int) -> Ints:
        games = self.human_games(any_outcome=True)
        labels = self.membership if self.captioned is None else self.captioned
        if algorithm.human_games is None:
            return games[:0]
        try:
            chosen = games[algorithm.human_games(labels[games], seed)]
            if algorithm.divergence and len(chosen):
                goal_weights(self.membership[chosen])  # refuses a group with an empty side
        except EvenhandError as error:
            raise EvenhandError(
                f"{algorithm.name} cannot run on these {len(games):,} training dialogues. {error} "
                "Choose other algorithms with --algorithm, or other groups with --words."
            ) from None
        if not len(chosen):
            raise EvenhandError(f"{algorithm.name} chose none of the {len(games):,} training dialogues.")
        return chosen

    @cached_property
    def membership(self) -> Flags:
        return self.data.corpus.consensus(self.matcher)

    @cached_property
    def _played_games(self) -> Ints:
        """One for each training image: its games all have the same objects, and the target is drawn afresh."""
        games = self.data.corpus.split("train")
        return games[np.unique(self.data.corpus.image[games], return_index=True)[1]]

    @property
    def _padded_to(self) -> int:
        return _OBJECTS_IN_THE_AUTHORS_CODE if self.settings.follow == "code" else 0

    def _human_batches(self, games: Ints, size: int, generator: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
        """Games without end, each with the number of its turns after which the guess is made."""
        turns: Ints = self.data.corpus.question_rows.counts[games]
        if self.settings.follow == "code":  # every beginning of a dialogue is an example, the empty one too
            _, owners, turns = Rows(turns + 1).of(np.arange(len(games)))
            games = games[owners]
        size = min(size, len(games))
        while True:
            order = generator.permutation(len(games))
            for start in range(0, len(games) - size + 1, size):
                yield games[order[start : start + size]], turns[order[start : start + size]]

    def _human_step(
        self, questioner: Questioner, oracle: Oracle, algorithm: Algorithm, humans: Ints
    ) -> Callable[[list[int], Ints, Ints], torch.Tensor]:
        """Its loss, from a seed, the turns that each guess may use, and a batch of games."""
        asking = "generator" in algorithm.updates

        def on_dialogues(dialogues: Dialogues, portion: Portion) -> torch.Tensor:
            if algorithm.loss:
                return portion.games * algorithm.loss(questioner, dialogues)
            return human_loss(questioner, dialogues, portion, asking=asking, guessing=True, padded_to=self._padded_to)

        divergence = None
        if algorithm.divergence:
            weights = np.zeros(self.membership.shape)
            weights[humans] = algorithm.divergence * goal_weights(self.membership[humans])
            divergence = SampledDivergence(self.data, self.matcher, weights, self.settings.turns, self.team)

        def step_loss(seed: list[int], turns: Ints, games: Ints) -> torch.Tensor:
            loss = self._on_dialogues(on_dialogues, turns)(games)
            if divergence is None:
                return loss
            return loss + divergence.loss(questioner, oracle, games, np.random.default_rng(seed))

        return step_loss

    def _supervised(
        self, questioner: Questioner, size: int, seed: int, epoch: int, *, guessing: bool
    ) -> Iterator[Update]:
        loss = self._on_dialogues(
            partial(human_loss, questioner, asking=True, guessing=guessing, padded_to=self._padded_to)
        )
        parts: list[torch.nn.Module] = [questioner.encoder, questioner.generator]
        if guessing:
            parts.append(questioner.guesser)
        for games in self._by_questions(self.human_games(), size, seed, epoch):
            yield Update("asking and guessing" if guessing else "asking", games, loss, parts)

    def _on_dialogues(
        self, loss: Callable[[Dialogues, Portion], torch.Tensor], turns: Ints | None = None
    ) -> Callable[[Ints], torch.Tensor]:
        def on_games(games: Ints) -> torch.Tensor:
            mine, share = self._share(games)
            dialogues = dialogues_of(self.data, games[mine], self.device)
            if turns is not None:
                dialogues = dialogues.guessed_early(turns[mine])
            if not share:
                return loss(dialogues, Portion(0, 0, 0))
            lengths = self.data.token_rows.counts[self.data.corpus.question_rows.of(games)[0]]
            share_of_questions = len(dialogues.questions) / len(lengths)
            share_of_tokens = float(np.count_nonzero(dialogues.questions) / lengths.sum())
            return loss(dialogues, Portion(share, share_of_questions, share_of_tokens))

        return on_games

    def _share(self, games: Ints) -> tuple[Ints, float]:
        """This process's places among the games, and its share of them. With none, it takes one that counts for 0."""
        places = np.arange(len(games))
        mine = np.array_split(places, self.team.size)[self.team.rank]
        if not len(mine):
            return places[:1], 0.0
        return mine, len(mine) / len(games)

    def _by_questions(self, games: Ints, size: int, seed: int, epoch: int) -> list[Ints]:
        """Shuffled whole dialogues, about `size` questions at a time."""
        games = np.random.default_rng([seed, epoch, _ORDER]).permutation(games)
        batch_of = (np.cumsum(self.data.corpus.question_rows.counts[games]) - 1) // size
        return np.split(games, np.flatnonzero(np.diff(batch_of)) + 1)

    def _by_image(self, games: Ints, size: int, seed: int, epoch: int) -> list[Ints]:
        """Shuffled images, with the games of each together."""
        image = self.data.corpus.image
        rank = np.random.default_rng([seed, epoch, _ORDER]).permutation(int(image.max()) + 1)
        shuffled = games[np.argsort(rank[image[games]], kind="stable")]
        return np.split(shuffled, range(size, len(games), size))
