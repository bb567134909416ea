"""Playing held-out games: for the figures after each epoch, and for the logs that Table 1 is made from."""

from collections.abc import Iterator

import numpy as np
import torch

from evenhand.paper.guesswhat.batches import dialogues_of, scenes_of
from evenhand.paper.guesswhat.corpus import LONGEST_QUESTION
from evenhand.paper.guesswhat.figures import likeness
from evenhand.paper.guesswhat.game import Played, oracle_answerer, play_games
from evenhand.paper.guesswhat.logs import GameLog, LoggedGame
from evenhand.paper.guesswhat.losses import human_loss, mentions, oracle_logits
from evenhand.paper.guesswhat.networks import Oracle, Questioner
from evenhand.paper.guesswhat.prepared import Prepared
from evenhand.paper.guesswhat.schedules import Schedules
from evenhand.theory.arrays import Ints

_BATCH_GAMES = 512
_LOSS_GAMES = 512


class Evaluator:
    def __init__(self, schedules: Schedules, oracle: Oracle) -> None:
        self.schedules = schedules
        self.oracle = oracle
        self.data: Prepared = schedules.data
        self.device = schedules.device
        self.turns = schedules.settings.turns

    def validate_oracle(self) -> dict[str, float]:
        right = total = 0
        for batch in _batches(self._sample(self.schedules.human_games("valid", any_length=True))):
            dialogues = dialogues_of(self.data, batch, self.device)
            answers = oracle_logits(self.oracle, dialogues).argmax(1).cpu().numpy()
            right += int((answers == dialogues.answers).sum())
            total += len(dialogues.answers)
        return {"answers right": right / total}

    def validate(self, questioner: Questioner) -> dict[str, float]:
        valid, labels = self.data.corpus.split("valid"), self.schedules.membership
        sample = self._sample(valid)
        # Few games are in a group, so those are all played. The other figures come from the plain sample.
        in_a_group = self._sample(valid[labels[valid].any(axis=1)])
        games = np.concatenate([sample, np.setdiff1d(in_a_group, sample)])
        sampled = np.arange(len(games)) < len(sample)
        played = self._logged(questioner, games)
        asked = [game.questions for game in played]
        humans = dialogues_of(self.data, self._sample(self.schedules.human_games("valid"))[:_LOSS_GAMES], self.device)
        figures = {
            "games won": self._share_won(played[: len(sample)], sample),
            "question loss": human_loss(questioner, humans, asking=True, guessing=False).item(),
            "repq": likeness(asked[: len(sample)]).repq,
        }
        matcher = self.schedules.matcher
        for word_list, used, inside in zip(matcher.lists, mentions(matcher, asked).T, labels[games].T, strict=True):
            rest = sampled & ~inside
            if inside.any() and rest.any():
                missed, misused = (~used[inside]).mean(), used[rest].mean()
                figures[f"gap {word_list.group}"] = abs(float(missed - misused))
        return figures

    def greedy_log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        shuffled = self._logged(questioner, games, shuffle=np.random.default_rng(seed))
        return GameLog(games=self._logged(questioner, games), won_with_shuffled=self._share_won(shuffled, games))

    def sampled_log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        """At temperature 1. A seed's questioners all get the same random numbers, which pairs their games."""
        return GameLog(games=self._logged(questioner, games, sample=np.random.default_rng(seed)))

    def _logged(
        self,
        questioner: Questioner,
        games: Ints,
        *,
        shuffle: np.random.Generator | None = None,
        sample: np.random.Generator | None = None,
    ) -> list[LoggedGame]:
        logged: list[LoggedGame] = []
        for batch in _batches(games):
            played = self._play(questioner, batch, shuffle, sample)
            logged += map(
                LoggedGame,
                self.data.corpus.games["id"].gather(batch),
                played.asked(self.data.vocabulary),
                np.column_stack(played.answers).tolist(),
                played.logits.argmax(1).tolist(),
            )
        return logged

    def _play(
        self,
        questioner: Questioner,
        games: Ints,
        shuffle: np.random.Generator | None,
        sample: np.random.Generator | None,
    ) -> Played:
        """With `shuffle`, each answer goes to another game, so only the image and the objects can help."""
        scenes = scenes_of(self.data, games, self.device)
        truthful = oracle_answerer(self.oracle, scenes)

        def answer(questions: Ints) -> Ints:
            return shuffle.permutation(truthful(questions)) if shuffle else truthful(questions)

        draws = None
        if sample:
            shape = len(games), self.turns, LONGEST_QUESTION
            draws = torch.from_numpy(sample.random(shape, dtype=np.float32)).to(self.device)
        return play_games(questioner, scenes, answer, self.turns, draws)

    def _share_won(self, played: list[LoggedGame], games: Ints) -> float:
        return float((self.data.corpus.target[games] == [game.guess for game in played]).mean())

    def _sample(self, games: Ints) -> Ints:
        return np.random.default_rng(0).permutation(games)[: self.schedules.settings.validation_games]


def _batches(games: Ints) -> Iterator[Ints]:
    return (games[start : start + _BATCH_GAMES] for start in range(0, len(games), _BATCH_GAMES))
