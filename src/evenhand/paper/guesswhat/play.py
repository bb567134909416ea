"""A person plays the oracle against a trained questioner, in the terminal."""

import random
from pathlib import Path

import numpy as np
import torch

from evenhand.data.options import Grouping
from evenhand.errors import EvenhandError, listing
from evenhand.paper.guesswhat.batches import scenes_of
from evenhand.paper.guesswhat.corpus import words_of
from evenhand.paper.guesswhat.experiment import Experiment
from evenhand.paper.guesswhat.networks import Questioner, play_games
from evenhand.paper.guesswhat.settings import stored_settings
from evenhand.report.wording import printable
from evenhand.systems.device import choose_hardware
from evenhand.theory.arrays import Ints
from evenhand.training.team import ALONE

_MAP_COLUMNS, _MAP_ROWS = 60, 16
_ANSWERS = {"y": 0, "yes": 0, "n": 1, "no": 1, "a": 2, "na": 2, "n/a": 2, "g": None, "guess": None}


def play_against(folder: Path, algorithm: str, seed: int, game: int | None) -> bool:
    trained = {path.stem.lower(): path.stem for path in folder.glob(f"seed-{seed}/*.safetensors")}
    if algorithm.lower() not in trained:
        hint = f"It has {listing(sorted(trained.values()))}." if trained else "Give the --out folder of a run."
        raise EvenhandError(f"{folder} has no {algorithm} questioner for seed {seed}. {hint}")
    settings = stored_settings(folder)
    experiment = Experiment(folder, settings, Grouping().matcher, choose_hardware("cpu", "float32"), ALONE)
    rows = experiment.data.corpus.row_of
    if game is not None and game not in rows:
        raise EvenhandError(f"The corpus of {folder} has no game {game}.")
    test_games = experiment.data.corpus.split("test").tolist()
    row = random.Random().choice(test_games) if game is None else rows[game]
    with torch.random.fork_rng([]):  # making a network draws its first weights
        questioner = experiment.questioner(seed, trained[algorithm.lower()])
    return _play(experiment, questioner, row)


def _play(experiment: Experiment, questioner: Questioner, game: int) -> bool:
    """Whether the questioner found the person's object."""
    data, turns = experiment.data, experiment.settings.turns
    row = data.corpus.games.row(game, named=True)
    objects = data.corpus.objects_of(game)
    names = [printable(name) for name in objects["category"]]
    boxes = objects["x", "y", "w", "h"].to_numpy() / ((row["width"], row["height"]) * 2)
    print(f"Game {row['id']}, {'simulated scene' if row['simulated'] else 'image'} {printable(row['file_name'])}")
    print(scene_map(boxes))
    for number, (name, (x, y, w, h)) in enumerate(zip(names, boxes, strict=True), 1):
        across = ("left", "middle", "right")[int(np.clip(3 * (x + w / 2), 0, 2))]
        down = ("top", "centre", "bottom")[int(np.clip(3 * (y + h / 2), 0, 2))]
        print(f"{number:>3}  {name} ({down} {across}, {w * h:.0%} of the picture)")
    numbers = [str(number) for number in range(1, len(names) + 1)]
    target = int(_ask(f"Pick an object, 1 to {len(names)}. The questioner is not told: ", numbers)) - 1
    print("Answer y (yes), n (no) or a (not applicable); g calls for the guess.")
    asked = iter(range(1, turns + 1))

    def answer(questions: Ints) -> Ints | None:
        question = printable(words_of(questions[0].tolist(), data.vocabulary))
        code = _ANSWERS[_ask(f"{next(asked)}/{turns}  {question} ", list(_ANSWERS))]
        return None if code is None else np.array([code])

    with torch.no_grad():
        played = play_games(questioner, scenes_of(data, np.array([game]), experiment.hardware.device), answer, turns)
    chances = played.logits[0].softmax(0)
    guess = int(chances.argmax())
    outcome = "Right!" if guess == target else f"Wrong: it was {target + 1}, the {names[target]}."
    print(f"It guesses {guess + 1}, the {names[guess]} ({chances[guess]:.0%} sure). {outcome}")
    return guess == target


def scene_map(boxes: np.ndarray) -> str:
    """Each object's outline, with its number at its centre."""
    cells = np.full((_MAP_ROWS, _MAP_COLUMNS), " ")
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0, 1)
    corners = (corners * ((_MAP_COLUMNS - 1, _MAP_ROWS - 1) * 2)).round().astype(int)
    for left, top, right, bottom in corners:
        cells[[top, bottom], left : right + 1] = cells[top : bottom + 1, [left, right]] = "·"
    for number, (left, top, right, bottom) in enumerate(corners, 1):
        text = str(number)
        row, column = (top + bottom) // 2, min((left + right) // 2, _MAP_COLUMNS - len(text))
        while row + 1 < _MAP_ROWS and any(map(str.isdigit, cells[row, max(column - 1, 0) : column + len(text) + 1])):
            row += 1
        cells[row, column : column + len(text)] = list(text)
    edge = "+" + "-" * _MAP_COLUMNS + "+"
    return "\n".join([edge, *("|" + "".join(row) + "|" for row in cells), edge])


def _ask(prompt: str, valid: list[str]) -> str:
    try:
        while True:
            typed = input(prompt).strip().lower()
            if typed in valid:
                return typed
            print(f"Type one of: {', '.join(valid)}.")
    except EOFError:
        raise EvenhandError("The input ended before the game did.") from None
