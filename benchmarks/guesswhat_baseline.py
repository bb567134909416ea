"""The direct reading of the algorithms, on PyTorch's own LSTM and autograd.

It encodes the whole history again at each turn, always decodes 30 tokens, keeps gradients while it
plays, and encodes each prefix of a human dialogue by itself. As in the authors' code, the encoder and the
oracle read packed sequences, and the generator padded ones. The benchmark times it, and the tests
hold the fast path to its games, losses and gradients.
"""

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from evenhand.paper.guesswhat.corpus import (
    FIRST_ANSWER,
    LONGEST_QUESTION,
    NEVER_ASKED,
    PAD,
    QUESTION_MARK,
    START,
)


def last_hidden(module, sequences):
    device = module.words.weight.device
    padded = pad_sequence([torch.tensor(sequence) for sequence in sequences], batch_first=True).to(device)
    lengths = [len(sequence) for sequence in sequences]
    _, (hidden, _) = module.lstm(pack_padded_sequence(module.words(padded), lengths, True, enforce_sorted=False))
    return hidden[0]


def encode(encoder, histories, features):
    weight = torch.cat([encoder.from_history.weight, encoder.from_image.weight], dim=1)
    joined = torch.cat([last_hidden(encoder, histories), features], dim=1)
    return torch.tanh(functional.linear(joined, weight, encoder.from_history.bias))


def generator_logits(generator, tokens, image, state):
    inputs = torch.cat([generator.words(tokens), image[:, None].expand(-1, tokens.shape[1], -1)], dim=2)
    outputs, state = generator.lstm(inputs, state)
    return generator.output(outputs), state


def ask(generator, states, features):
    image = generator.image(features).relu()
    state = (states[None], torch.zeros_like(states)[None])
    tokens, decoded = torch.full((len(states), 1), START, device=states.device), []
    for _ in range(LONGEST_QUESTION):
        logits, state = generator_logits(generator, tokens, image, state)
        logits[:, :, NEVER_ASKED] = -torch.inf
        tokens = logits.argmax(2)
        decoded.append(tokens)
    rows = torch.cat(decoded, dim=1).tolist()
    return [row[: row.index(QUESTION_MARK) + 1] if QUESTION_MARK in row else row for row in rows]


def oracle_logits(oracle, questions, categories, boxes):
    return oracle.layers(torch.cat([last_hidden(oracle, questions), oracle.categories(categories), boxes], dim=1))


def guess_loss(guesser, states, scenes, padded_to):
    counts = torch.bincount(scenes.owners).tolist()
    categories, boxes = (
        pad_sequence(flat.split(counts), batch_first=True) for flat in (scenes.categories, scenes.boxes)
    )
    objects = guesser.layers(torch.cat([guesser.categories(categories), boxes], dim=2))
    logits = torch.einsum("god,gd->go", objects, states)
    padding = torch.arange(logits.shape[1]) >= torch.tensor(counts)[:, None]
    padding = padding.to(logits.device)
    if padded_to:
        logits = torch.cat([logits * ~padding, logits.new_zeros(len(logits), padded_to - logits.shape[1])], dim=1)
    else:
        logits = logits.masked_fill(padding, -torch.inf)
    return functional.cross_entropy(logits, scenes.targets)


def self_play(questioner, oracle, scenes, turns, padded_to=0):
    """The loss, and each game's tokens."""
    features = scenes.features[scenes.image]
    histories = [[START] for _ in range(len(scenes))]
    for _ in range(turns):
        questions = ask(questioner.generator, encode(questioner.encoder, histories, features), features)
        target = scenes.categories[scenes.target_rows], scenes.boxes[scenes.target_rows]
        answers = oracle_logits(oracle, questions, *target).argmax(1).tolist()
        for history, question, answer in zip(histories, questions, answers, strict=True):
            history += [*question, FIRST_ANSWER + answer]
    return guess_loss(questioner.guesser, encode(questioner.encoder, histories, features), scenes, padded_to), histories


def supervised(questioner, dialogues, *, asking, guessing, padded_to=0):
    scenes, generator = dialogues.scenes, questioner.generator
    features = questioner.image_dropout(scenes.features[scenes.image])
    histories = [[token for token in row if token != PAD] for row in dialogues.history.tolist()]
    loss = 0
    if asking:
        places = zip(dialogues.asker, dialogues.asked_after, strict=True)
        seen = features[dialogues.asker]
        states = encode(questioner.encoder, [histories[game][: place + 1] for game, place in places], seen)
        targets = torch.from_numpy(dialogues.questions).to(states.device)
        targets = functional.pad(targets, (0, LONGEST_QUESTION - targets.shape[1]))
        inputs = functional.pad(targets[:, :-1], (1, 0), value=START)
        state = (states[None], torch.zeros_like(states)[None])
        logits, _ = generator_logits(generator, inputs, generator.image(seen).relu(), state)
        loss += functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PAD)
    if guessing:
        heard = [history[: place + 1] for history, place in zip(histories, dialogues.guessed_after, strict=True)]
        loss += guess_loss(questioner.guesser, encode(questioner.encoder, heard, features), scenes, padded_to)
    return loss
