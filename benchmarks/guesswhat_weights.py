"""Untrained weights that ask questions of a realistic length, for timing and for tests.

An untrained generator never emits "?". Here one unit of its LSTM counts tokens, at a pace that depends on
the image, and raises "?" after about six. The other words are random, so games on different images share
little: a hard case for the fast path.
"""

import torch

from evenhand.guesswhat.data.vocabulary import QUESTION_MARK


@torch.no_grad()
def make_talkative(questioner, oracle, features):
    generator, lstm = questioner.generator, questioner.generator.lstm
    units, word_width = lstm.hidden_size, generator.words.embedding_dim
    for weight in (lstm.weight_hh_l0, questioner.encoder.from_history.weight, oracle.layers[0].weight):
        weight *= 4  # so that the history steers the words, and the question the answer
    oracle.layers[-1].bias.zero_()
    # Zipf's law, so that common words recur as they do in real questions.
    generator.output.weight *= 40
    generator.output.bias.copy_(-torch.arange(1, len(generator.output.bias) + 1).log())
    counter = [0, units, 2 * units, 3 * units]
    for tensor in lstm.parameters():
        tensor[counter] = 0
    lstm.bias_ih_l0[[0, units, 3 * units]] = 20  # open gates: the cell adds its candidate at every token
    cue = generator.image(features).relu()[:, 1:9].sum(1)
    slope = 0.015 / cue.std()
    lstm.weight_ih_l0[2 * units, word_width + 1 : word_width + 9] = slope
    lstm.bias_ih_l0[2 * units] = 0.1 - slope * cue.mean()
    generator.output.weight[:, 0] = generator.output.weight[QUESTION_MARK] = 0
    generator.output.weight[QUESTION_MARK, 0], generator.output.bias[QUESTION_MARK] = 1000, -1000 * 0.49  # tanh(0.535)
