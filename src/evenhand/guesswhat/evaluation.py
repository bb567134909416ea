"""A trained questioner's games on a split, with the controls that show whether it has learnt."""

import numpy as np
import torch

from evenhand.guesswhat.data.batches import dialogues_of, scenes_of
from evenhand.guesswhat.data.prepared import Prepared
from evenhand.guesswhat.data.vocabulary import words_of
from evenhand.guesswhat.game import Answerer, Played, oracle_answerer, play_games
from evenhand.guesswhat.losses import oracle_logits
from evenhand.guesswhat.nets.oracle import Oracle
from evenhand.guesswhat.nets.questioner import Questioner
from evenhand.guesswhat.results.logs import GameLog, LoggedGame
from evenhand.theory.arrays import Ints

_BATCH_GAMES = 512


class Evaluator:
    def __init__(self, data: Prepared, oracle: Oracle, turns: int, device: torch.device) -> None:
        self.data, self.oracle, self.turns, self.device = data, oracle, turns, device

    def oracle_accuracy(self, games: Ints) -> float:
        right = total = 0
        for batch in _batches(games):
            dialogues = dialogues_of(self.data, batch, self.device)
            right += int((oracle_logits(self.oracle, dialogues).argmax(1).cpu().numpy() == dialogues.answers).sum())
            total += len(dialogues.answers)
        return right / total

    def share_won(self, questioner: Questioner, games: Ints, shuffle: np.random.Generator | None = None) -> float:
        """With `shuffle`, each answer goes to another game, so only the image and the objects can help."""
        guesses = [self._play(questioner, batch, shuffle).logits.argmax(1) for batch in _batches(games)]
        return float((torch.cat(guesses).cpu().numpy() == self.data.corpus.target[games]).mean())

    def log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        logged: list[LoggedGame] = []
        for batch in _batches(games):
            played = self._play(questioner, batch, None)
            asked = [[words_of(ids, self.data.vocabulary) for ids in turn.tolist()] for turn in played.questions]
            logged += map(
                LoggedGame,
                self.data.corpus.games["id"].gather(batch),
                map(list, zip(*asked, strict=True)),
                np.column_stack(played.answers).tolist(),
                played.logits.argmax(1).tolist(),
            )
        return GameLog(games=logged, won_with_shuffled=self.share_won(questioner, games, np.random.default_rng(seed)))

    def _play(self, questioner: Questioner, games: Ints, shuffle: np.random.Generator | None) -> Played:
        scenes = scenes_of(self.data, games, self.device)
        truthful = oracle_answerer(self.oracle, scenes)
        answer: Answerer = (lambda questions: shuffle.permutation(truthful(questions))) if shuffle else truthful
        return play_games(questioner, scenes, answer, self.turns)


def _batches(games: Ints) -> list[Ints]:
    return np.split(games, range(_BATCH_GAMES, len(games), _BATCH_GAMES))
