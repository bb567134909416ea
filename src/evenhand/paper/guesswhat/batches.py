"""Batches of games. Tokens stay in NumPy, where the work is planned; what is multiplied is on the device."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from evenhand.paper.guesswhat.corpus import FIRST_ANSWER, START
from evenhand.paper.guesswhat.prepared import Prepared
from evenhand.theory.arrays import Ints


@dataclass(frozen=True)
class Scenes:
    features: torch.Tensor
    """One row for each distinct image."""
    image: Ints
    """Each game's row in `features`."""
    categories: torch.Tensor
    boxes: torch.Tensor
    """All games' objects, end to end."""
    owners: torch.Tensor
    places: torch.Tensor
    """Each object's game, and its place in that game."""
    most_objects: int
    targets: torch.Tensor
    """A place for each game."""
    target_rows: torch.Tensor

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True)
class Dialogues:
    """Whole dialogues with their scenes."""

    scenes: Scenes
    history: Ints
    """Games × tokens, padded: <start> q₁ a₁ q₂ a₂ …"""
    questions: Ints
    """All games' questions × tokens, padded."""
    answers: Ints
    asker: Ints
    """Each question's game."""
    asked_after: Ints
    """The place in `history` of the token before each question."""
    guessed_after: Ints
    """The place in `history` of the last token that each game's guess may use."""

    def guessed_early(self, turns: Ints) -> "Dialogues":
        """With each game's guess made after that many of its turns."""
        counts = np.bincount(self.asker, minlength=len(turns))
        early, places = turns < counts, self.guessed_after.copy()
        places[early] = self.asked_after[(np.cumsum(counts) - counts + turns)[early]]
        return replace(self, guessed_after=places)


def scenes_of(data: Prepared, games: Ints, device: torch.device, targets: Ints | None = None) -> Scenes:
    corpus = data.corpus
    images, image = np.unique(corpus.image[games], return_inverse=True)
    rows, owners, places = corpus.object_rows.of(games)
    targets = corpus.target[games] if targets is None else targets

    def moved(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(device)

    return Scenes(
        features=moved(data.features[images]),
        image=image,
        categories=moved(data.categories[rows]),
        boxes=moved(data.boxes[rows]),
        owners=moved(owners),
        places=moved(places),
        most_objects=int(places.max()) + 1,
        targets=moved(targets),
        target_rows=moved(np.flatnonzero(places == 0) + targets),
    )


def dialogues_of(data: Prepared, games: Ints, device: torch.device) -> Dialogues:
    rows, asker, _ = data.corpus.question_rows.of(games)
    token_rows, question, position = data.token_rows.of(rows)
    questions = np.zeros((len(rows), data.token_rows.counts[rows].max()), dtype=np.int64)
    questions[question, position] = data.tokens[token_rows]
    return assemble(scenes_of(data, games, device), questions, data.answers[rows], asker)


def assemble(scenes: Scenes, questions: Ints, answers: Ints, asker: Ints) -> Dialogues:
    """From padded questions in the order of their games and turns."""
    question, position = questions.nonzero()
    lengths = np.count_nonzero(questions, axis=1)
    before = np.cumsum(lengths + 1) - (lengths + 1)
    asked_after = before - before[np.searchsorted(asker, asker)]
    history = np.zeros((len(scenes), (asked_after + lengths).max() + 2), dtype=np.int64)
    history[:, 0] = START
    history[asker[question], asked_after[question] + position + 1] = questions[question, position]
    history[asker, asked_after + lengths + 1] = FIRST_ANSWER + answers
    return Dialogues(scenes, history, questions, answers, asker, asked_after, np.count_nonzero(history, axis=1) - 1)
