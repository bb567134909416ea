"""Playing a batch of games (Eq. 28)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from evenhand.paper.guesswhat.batches import Scenes
from evenhand.paper.guesswhat.corpus import FIRST_ANSWER, START, words_of
from evenhand.paper.guesswhat.networks import Decoder, Oracle, Questioner, rows_of
from evenhand.theory.arrays import Ints

Answerer = Callable[[Ints], Ints | None]
"""From each game's padded question to its answer (0 yes, 1 no, 2 n/a). None calls for the guess."""


@dataclass(frozen=True)
class Played:
    questions: list[Ints]
    answers: list[Ints]
    """One array for each turn."""
    logits: torch.Tensor
    """The guess. Its gradient reaches the encoder and the guesser, never the generated words."""

    def asked(self, vocabulary: Sequence[str]) -> list[list[str]]:
        """Each game's questions, as text."""
        by_game = []
        for turns in zip(*(turn.tolist() for turn in self.questions), strict=True):
            by_game.append([words_of(question, vocabulary) for question in turns])
        return by_game


def play_games(
    questioner: Questioner, scenes: Scenes, answer: Answerer, turns: int, draws: torch.Tensor | None = None
) -> Played:
    """Greedy, unless `draws` has a uniform number for each game, turn and token."""
    encoder, images = questioner.encoder, len(scenes.features)
    history = encoder.history()
    nodes = history.extend(np.zeros(len(scenes), dtype=np.int64), np.full((len(scenes), 1), START))[:, -1]
    image_part = encoder.from_image(scenes.features)
    decode = Decoder(questioner.generator, scenes.features)
    all_questions, all_answers = [], []
    with torch.no_grad():
        for number in range(turns):
            # Greedy games on one image ask the same question until an answer differs.
            situations = nodes * images + scenes.image if draws is None else np.arange(len(scenes))
            _, first, situation_of = np.unique(situations, return_index=True, return_inverse=True)
            states = encoder.state(history.hidden(nodes[first]), rows_of(image_part, scenes.image[first]))
            this_turns_draws = None if draws is None else draws[:, number]
            questions = decode(states, scenes.image[first], this_turns_draws)[situation_of]
            answers = answer(questions)
            if answers is None:
                break
            turn = np.pad(questions, ((0, 0), (0, 1)))
            turn[np.arange(len(turn)), np.count_nonzero(questions, axis=1)] = FIRST_ANSWER + answers
            nodes = history.extend(nodes, turn)[:, -1]
            all_questions.append(questions)
            all_answers.append(answers)
    states = encoder.state(history.hidden(nodes), rows_of(image_part, scenes.image))
    return Played(all_questions, all_answers, questioner.guesser(states, scenes))


@torch.no_grad()
def oracle_answerer(oracle: Oracle, scenes: Scenes) -> Callable[[Ints], Ints]:
    reader = oracle.reader()
    categories, boxes = scenes.categories[scenes.target_rows], scenes.boxes[scenes.target_rows]
    return lambda questions: oracle(reader, questions, categories, boxes).argmax(1).cpu().numpy()
