"""The answer-player. It knows the target's category and box, and never sees the image."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from evenhand.paper.guesswhat.data.games import ANSWERS
from evenhand.paper.guesswhat.data.vocabulary import PAD
from evenhand.paper.guesswhat.nets.prefix_lstm import PrefixLSTM
from evenhand.paper.guesswhat.nets.questioner import BOX_WIDTH
from evenhand.paper.guesswhat.settings import OracleStage
from evenhand.theory.arrays import Ints


class Oracle(nn.Module):
    def __init__(self, shapes: OracleStage, words: int, categories: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, shapes.word_embedding, padding_idx=PAD)
        self.lstm = nn.LSTM(shapes.word_embedding, shapes.lstm, batch_first=True)
        self.categories = nn.Embedding(categories, shapes.category_embedding)
        widths = [shapes.lstm + shapes.category_embedding + BOX_WIDTH, *shapes.layers]
        hidden = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(widths[-1], len(ANSWERS)))

    def reader(self) -> PrefixLSTM:
        return PrefixLSTM(self.words, self.lstm)

    def forward(self, reader: PrefixLSTM, questions: Ints, categories: Tensor, boxes: Tensor) -> Tensor:
        read = reader.extend(np.zeros(len(questions), dtype=np.int64), questions)[:, -1]
        return self.layers(torch.cat([reader.hidden(read), self.categories(categories), boxes], dim=1))
