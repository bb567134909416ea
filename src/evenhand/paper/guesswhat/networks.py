"""The players of A.6, and how they play a batch of games (Eq. 28).

There is a questioner, whose question generator and guesser share an encoder, and an oracle.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evenhand.paper.guesswhat.batches import Scenes
from evenhand.paper.guesswhat.corpus import (
    ANSWERS,
    FIRST_ANSWER,
    LONGEST_QUESTION,
    NEVER_ASKED,
    PAD,
    QUESTION_MARK,
    START,
    words_of,
)
from evenhand.paper.guesswhat.prefix_lstm import PrefixLSTM, Product, WordTable, advance_cell, lstm_weights, word_loss
from evenhand.paper.guesswhat.settings import OracleStage, Shapes
from evenhand.theory.arrays import Ints

BOX_WIDTH = 8

Answerer = Callable[[Ints], Ints | None]
"""From each game's padded question to its answer (0 yes, 1 no, 2 n/a). None calls for the guess."""


class Encoder(nn.Module):
    """Its LSTM never sees the image, so games on different images can share a history."""

    def __init__(self, shapes: Shapes, words: int, feature_width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, shapes.word_embedding, padding_idx=PAD)
        self.lstm = nn.LSTM(shapes.word_embedding, shapes.encoder, batch_first=True)
        # One linear layer over state and image, in two halves: the image's is needed once a game.
        self.from_history = nn.Linear(shapes.encoder, shapes.state)
        self.from_image = nn.Linear(feature_width, shapes.state, bias=False)

    def history(self) -> PrefixLSTM:
        return PrefixLSTM(self.words, self.lstm)

    def state(self, hidden: Tensor, image_part: Tensor) -> Tensor:
        return torch.tanh(self.from_history(hidden) + image_part)


class Generator(nn.Module):
    def __init__(self, shapes: Shapes, words: int, feature_width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, shapes.word_embedding, padding_idx=PAD)
        self.image = nn.Linear(feature_width, shapes.state)
        self.lstm = nn.LSTM(shapes.word_embedding + shapes.state, shapes.state, batch_first=True)
        self.output = nn.Linear(shapes.state, words)

    def context(self, features: Tensor) -> Tensor:
        """The image's part of the LSTM's gates, which is the same at every token."""
        weight = self.lstm.get_parameter("weight_ih_l0")[:, self.words.embedding_dim :]
        return functional.linear(self.image(features).relu(), weight)

    def loss(self, states: Tensor, context: Tensor, questions: Ints) -> Tensor:
        """The mean cross-entropy of the questions' tokens, each question from its own state."""
        return word_loss(self.output, *self._before_each_token(states, context, questions))

    def log_chances(self, states: Tensor, context: Tensor, questions: Ints) -> Tensor:
        """Each question's log-probability among the words that can be asked."""
        hidden, targets = self._before_each_token(states, context, questions)
        logits = self.output(hidden).float().index_fill(1, targets.new_tensor(NEVER_ASKED), -torch.inf)
        owners = torch.from_numpy(questions.nonzero()[0]).to(states.device)
        losses = functional.cross_entropy(logits, targets, reduction="none")
        return losses.new_zeros(len(questions)).index_add(0, owners, -losses)

    def _before_each_token(self, states: Tensor, context: Tensor, questions: Ints) -> tuple[Tensor, Tensor]:
        real = questions != PAD
        inputs = np.where(real, np.roll(questions, 1, axis=1), PAD)
        inputs[:, 0] = START
        tree = PrefixLSTM(self.words, self.lstm, states, context)
        nodes = tree.extend(np.arange(len(questions)), inputs)
        return tree.hidden(nodes[real]), torch.from_numpy(questions[real]).to(states.device)


class Guesser(nn.Module):
    def __init__(self, shapes: Shapes, categories: int) -> None:
        super().__init__()
        self.categories = nn.Embedding(categories, shapes.category_embedding)
        self.layers = nn.Sequential(
            nn.Linear(shapes.category_embedding + BOX_WIDTH, shapes.state),
            nn.ReLU(),
            nn.Linear(shapes.state, shapes.state),
            nn.ReLU(),
        )

    def forward(self, states: Tensor, scenes: Scenes) -> Tensor:
        """Games × objects logits, in which padding has no probability."""
        objects = self.layers(torch.cat([self.categories(scenes.categories), scenes.boxes], dim=1))
        scores = (objects.float() * states.float().index_select(0, scenes.owners)).sum(1)
        logits = scores.new_full((len(scenes), scenes.most_objects), -torch.inf)
        return logits.index_put((scenes.owners, scenes.places), scores)


class Questioner(nn.Module):
    def __init__(self, shapes: Shapes, words: int, categories: int, feature_width: int) -> None:
        super().__init__()
        self.encoder = Encoder(shapes, words, feature_width)
        self.generator = Generator(shapes, words, feature_width)
        self.guesser = Guesser(shapes, categories)
        self.image_dropout = nn.Dropout(shapes.image_dropout)
        for lstm in (self.encoder.lstm, self.generator.lstm):
            forget_gate = lstm.get_parameter("bias_ih_l0").detach().chunk(4)[1]
            forget_gate.add_(shapes.forget_bias)


def rows_of(tensor: Tensor, rows: Ints) -> Tensor:
    return tensor.index_select(0, torch.from_numpy(rows).to(tensor.device))


# Finding the finished questions makes the host wait for the device, so a GPU does it rarely.
_TOKENS_BETWEEN_CHECKS = {"cpu": 1, "other": 8}


class Decoder:
    """A generator's weights, arranged once for all the turns of a batch of games."""

    @torch.no_grad()
    def __init__(self, generator: Generator, features: Tensor) -> None:
        word_weight, hidden_weight, bias = lstm_weights(generator.lstm, generator.words.embedding_dim)
        self._table = WordTable(generator.words.weight, word_weight, bias)
        self._context = generator.context(features).float()
        self._from_hidden = Product(hidden_weight)
        self._to_words = Product(generator.output.weight)
        self._word_bias = generator.output.bias.clone()
        self._word_bias[NEVER_ASKED] = -torch.inf
        self._check_every = _TOKENS_BETWEEN_CHECKS["cpu" if features.is_cpu else "other"]
        # A small table is quicker to fill than to keep track of, and on a GPU the host does not see each token.
        self._fills_as_needed = self._table.product.packs
        if not self._fills_as_needed:
            self._table.slots(np.arange(generator.words.num_embeddings))

    @torch.no_grad()
    def __call__(self, states: Tensor, images: Ints, draws: Tensor | None = None) -> Ints:
        """One padded question for each state. `draws`, a uniform number for each of its tokens, make it a sample."""
        hidden, context = states.float().clone(), rows_of(self._context, images)
        memory = torch.zeros_like(hidden)
        rows = torch.arange(len(states), device=states.device)
        tokens, going = torch.full_like(rows, START), torch.ones_like(rows, dtype=torch.bool)
        questions = rows.new_zeros(len(states), LONGEST_QUESTION)
        for length in range(1, LONGEST_QUESTION + 1):
            slots = torch.from_numpy(self._table.slots(tokens.numpy())) if self._fills_as_needed else tokens
            gates = self._from_hidden.add_to(self._table.rows.index_select(0, slots).add_(context), hidden)
            advance_cell(gates, memory, memory, hidden)
            logits = self._to_words(hidden, self._word_bias)
            tokens = _likeliest_tokens(logits) if draws is None else _sampled_tokens(logits, draws[rows, length - 1])
            questions[rows, length - 1] = tokens * going
            going &= tokens != QUESTION_MARK
            if length % self._check_every == 0 and not going.all():
                kept = going.nonzero()[:, 0]
                if not len(kept):
                    break
                hidden, memory, context, rows, tokens, going = (
                    tensor.index_select(0, kept) for tensor in (hidden, memory, context, rows, tokens, going)
                )
        return questions[:, :length].cpu().numpy()


def _sampled_tokens(logits: Tensor, draws: Tensor) -> Tensor:
    cumulative = logits.softmax(1).cumsum(1)
    return torch.searchsorted(cumulative, (1 - draws[:, None]) * cumulative[:, -1:])[:, 0]


def _likeliest_tokens(logits: Tensor) -> Tensor:
    # NumPy's argmax is vectorised; PyTorch's on the CPU is not.
    return torch.from_numpy(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)


class Oracle(nn.Module):
    """It knows the target's category and box, and never sees the image."""

    def __init__(self, shapes: OracleStage, words: int, categories: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, shapes.word_embedding, padding_idx=PAD)
        self.lstm = nn.LSTM(shapes.word_embedding, shapes.lstm, batch_first=True)
        self.categories = nn.Embedding(categories, shapes.category_embedding)
        widths = [shapes.lstm + shapes.category_embedding + BOX_WIDTH, *shapes.layers]
        hidden: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            hidden += [nn.Linear(inputs, outputs), nn.ReLU()]
        self.layers = nn.Sequential(*hidden, nn.Linear(widths[-1], len(ANSWERS)))

    def reader(self) -> PrefixLSTM:
        return PrefixLSTM(self.words, self.lstm)

    def forward(self, reader: PrefixLSTM, questions: Ints, categories: Tensor, boxes: Tensor) -> Tensor:
        read = reader.extend(np.zeros(len(questions), dtype=np.int64), questions)[:, -1]
        return self.layers(torch.cat([reader.hidden(read), self.categories(categories), boxes], dim=1))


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
