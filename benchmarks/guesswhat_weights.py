"""Weights of any size that ask questions, without training at that size. For timing and for tests."""

import itertools

import torch

from evenhand.paper.guesswhat.corpus import QUESTION_MARK
from evenhand.paper.guesswhat.networks import BOX_WIDTH, Oracle

NEVER = -30.0


@torch.no_grad()
def make_talkative(questioner, oracle, features):
    """An untrained generator never emits "?". Here one unit of its LSTM counts tokens, at a pace that depends on
    the image, and raises "?" after about six. The other words are random, so games on different images share
    little: a hard case for the fast path.
    """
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


@torch.no_grad()
def widen(narrow, wide):
    """Make a wide questioner or oracle play as a narrow one does. Its other weights are 0, and cost as much."""
    parts, wide_parts = joined_inputs(narrow), joined_inputs(wide)
    for name, weight in narrow.named_parameters():
        target = wide.get_parameter(name).fill_(NEVER if name == "generator.output.bias" else 0)
        gates = 4 if "lstm" in name else 1
        rows = places([len(weight) // gates] * gates, [len(target) // gates] * gates)
        if weight.dim() == 1:
            target[rows] = weight
        else:
            columns = places(parts.get(name, weight.shape[1:]), wide_parts.get(name, target.shape[1:]))
            target[rows[:, None], columns] = weight


def joined_inputs(model):
    """For each weight that reads several inputs side by side, their widths."""
    if isinstance(model, Oracle):
        return {"layers.0.weight": [model.lstm.hidden_size, model.categories.embedding_dim, BOX_WIDTH]}
    return {
        "generator.lstm.weight_ih_l0": [model.generator.words.embedding_dim, model.generator.image.out_features],
        "guesser.layers.0.weight": [model.guesser.categories.embedding_dim, BOX_WIDTH],
    }


def places(widths, wide_widths):
    """Each narrow part lies at the start of its wide one."""
    starts = itertools.accumulate(wide_widths[:-1], initial=0)
    return torch.cat([start + torch.arange(width) for start, width in zip(starts, widths, strict=True)])
