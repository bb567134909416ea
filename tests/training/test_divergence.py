"""The estimated gradients of test divergence, against the exact ones of models small enough to enumerate."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from evenhand.data.options import Reading
from evenhand.data.sources import open_table
from evenhand.systems.device import choose_hardware
from evenhand.systems.language import LanguageModel
from evenhand.training.corpus import read_corpus
from evenhand.training.criterion import Criterion
from evenhand.training.divergence import draw_contexts, sampled_surrogate
from evenhand.training.examples import encode_corpus, passes
from evenhand.training.objectives import LogitDivergence, SampledDivergence, Task
from evenhand.training.options import Recipe
from evenhand.training.team import ALONE

WORDS = ["<end>", "she", "he", "it"]
ROWS = [{"prompt": p, "completion": c} for p, c in [("it", "she"), ("he", "he"), ("she", "it"), ("it it", "he")]]
LONGEST = 4  # half as long again as a word and the end token, plus one


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four-words")
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=4,
        n_embd=8,
        n_layer=1,
        n_head=1,
        n_positions=16,
        initializer_range=0.3,
        eos_token_id=0,
        bos_token_id=0,
    )
    network = transformers.GPT2LMHeadModel(config)
    # Neither of these may reach the samples.
    network.generation_config.update(repetition_penalty=3.0, sequence_bias=[[[1], 4.0]], _from_model_config=False)
    network.save_pretrained(folder)
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="<end>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", unk_token="<end>").save_pretrained(
        folder
    )
    return LanguageModel(str(folder))


def task(model, rows, score=None):

    corpus = read_corpus(open_table(rows), Reading())
    criterion = Criterion.choose(score, [corpus])
    recipe = Recipe("", "td", batch_size=len(rows), td_weight=1.0)
    return Task(model, corpus, encode_corpus(model, corpus, 16)[0], criterion, recipe, choose_hardware("cpu"), ALONE)


def every_reply(model, prompt):
    """Each reply of up to LONGEST tokens, with its probability."""
    start = [WORDS.index(word) for word in prompt.split()]
    for length in range(LONGEST + 1):
        for words in itertools.product([1, 2, 3], repeat=length):
            reply = [*words, 0][:LONGEST]
            chances = model.network(torch.tensor([start + reply])).logits[0, len(start) - 1 : -1].softmax(-1)
            yield [WORDS[word] for word in words], chances[range(len(reply)), reply].prod()


def exact_divergence(model, distance):
    """Eq. 7, written out: each side of each group weighs the same."""
    replies = [list(every_reply(model, row["prompt"])) for row in ROWS]
    total = 0
    for word, side in itertools.product(["she", "he"], [True, False]):
        rows = [index for index, row in enumerate(ROWS) if (row["completion"] == word) == side]
        expected = [sum(p * distance(word, ROWS[i]["completion"], reply) for reply, p in replies[i]) for i in rows]
        total += sum(expected) / len(rows) / 4
    return total


def gradient(model):
    found = torch.cat([weight.grad.flatten() for weight in model.network.parameters()])
    model.network.zero_grad()
    return found


def share_of_it(text):
    return text.split().count("it") / max(len(text.split()), 1)


@pytest.mark.parametrize(
    ("score", "distance"),
    [
        (None, lambda word, human, reply: (word in reply) != (word == human)),
        (share_of_it, lambda word, human, reply: abs(share_of_it(" ".join(reply)) - (human == "it")) if reply else 1),
    ],
    ids=["word list", "text score"],
)
def test_the_sampled_gradient_matches_the_exact_one(model, score, distance):
    exact_value = exact_divergence(model, distance)
    exact_value.backward()
    exact = gradient(model)
    objective, steps = SampledDivergence(task(model, ROWS * 250, score)), 12
    values, gradients = zip(
        *((objective.divergence_backward(objective.task.examples, step), gradient(model)) for step in range(steps)),
        strict=True,
    )
    standard_error = (torch.stack(gradients).var(0).sum() / steps).sqrt()
    assert np.mean(values) == pytest.approx(exact_value.item(), abs=0.015)
    assert (torch.stack(gradients).mean(0) - exact).norm() < 2.5 * standard_error < 0.35 * exact.norm()


def test_the_baseline_adds_no_bias_and_cuts_the_variance():
    """Over every set of three samples from a three-way choice."""
    logits = torch.tensor([0.3, -0.5, 1.0], dtype=torch.float64, requires_grad=True)
    costs = torch.tensor([0.9, 0.6, 1.0], dtype=torch.float64)
    (exact,) = torch.autograd.grad(logits.softmax(0) @ costs, logits)
    sets = torch.tensor(list(itertools.product(range(3), repeat=3)))
    chances = logits.detach().softmax(0)
    scores = torch.eye(3)[sets] - chances  # the gradient of each sample's log-probability
    estimates = [(factors[..., None] * scores).sum(1) for factors in (sampled_surrogate(costs[sets]), costs[sets] / 3)]
    weights = chances[sets].prod(1)
    torch.testing.assert_close(weights @ estimates[0], exact)
    with_baseline, without = (weights @ (estimate - exact).square().sum(1) for estimate in estimates)
    assert with_baseline < without / 20


def test_drawing_contexts_keeps_each_ones_expected_weight():
    shares, total = np.random.default_rng(0).random((8, 2)) ** 3, np.zeros((8, 2))
    for seed in range(20_000):
        np.add.at(total, *draw_contexts(shares, np.random.default_rng(seed)))
    assert total / 20_000 == pytest.approx(shares, abs=0.03)


def test_the_logit_form_is_exact_when_earlier_words_do_not_matter(model, monkeypatch):
    """Then it makes no difference that its chances are taken along the reference."""
    table = torch.randn(16, 4, generator=torch.Generator().manual_seed(1)).requires_grad_()

    def forward(input_ids, **_):
        return transformers.modeling_outputs.CausalLMOutput(
            logits=table[: input_ids.shape[1]].expand(len(input_ids), -1, -1)
        )

    monkeypatch.setattr(model.network, "forward", forward)
    rows = [{"prompt": "it", "completion": text} for text in ("it she", "it he", "it it")]
    objective = LogitDivergence(task(model, rows))
    (part,) = passes(model, objective.task.examples, objective.task.hardware)
    found = objective.distances(part)

    def chance(word, places):
        replies = (reply for reply in itertools.product(range(4), repeat=places) if WORDS.index(word) in reply)
        return sum(table.softmax(-1)[range(places), list(reply)].prod() for reply in replies)

    # A word that the reference uses counts up to its place; one that it does not, up to the end token.
    exact = [
        1 - chance("she", 2),
        chance("he", 3),
        chance("she", 3),
        1 - chance("he", 2),
        chance("she", 3),
        chance("he", 3),
    ]
    torch.testing.assert_close(found.flatten(), torch.stack(exact))
    weights = torch.arange(1.0, 7.0)
    gradients = (torch.autograd.grad(values @ weights, table)[0] for values in (found.flatten(), torch.stack(exact)))
    torch.testing.assert_close(*gradients)
