"""TD's sampled games."""

import numpy as np
import pytest
import torch

from evenhand.data.options import Grouping
from evenhand.paper.guesswhat.batches import assemble, scenes_of
from evenhand.paper.guesswhat.corpus import LONGEST_QUESTION, NEVER_ASKED, QUESTION_MARK
from evenhand.paper.guesswhat.losses import SampledDivergence, log_chances
from evenhand.paper.guesswhat.networks import play_games
from evenhand.training.team import ALONE
from tests.paper.test_algorithms import Setup


@pytest.fixture
def setup(data, tiny):
    """A questioner that writes only "woman" and "?"."""
    found = Setup(data, tiny)
    with torch.no_grad():
        bias = found.questioner.generator.output.bias
        bias.fill_(-30)
        bias[[QUESTION_MARK, data.vocabulary.index("woman")]] = torch.tensor([0.5, 0.0])
        bias[NEVER_ASKED] = 5
    return found


def test_games_are_sampled_as_often_as_their_log_probability_says(setup, data):
    scenes = scenes_of(data, np.zeros(4000, dtype=int), setup.hardware.device)
    draws = torch.rand(4000, 2, LONGEST_QUESTION, generator=torch.Generator().manual_seed(0))
    played = play_games(setup.questioner, scenes, lambda asked: np.zeros(len(asked), dtype=int), 2, draws)
    questions = np.stack([np.pad(turn, ((0, 0), (0, 30 - turn.shape[1]))) for turn in played.questions], 1)
    dialogues = assemble(scenes, questions.reshape(-1, 30), np.zeros(8000, dtype=int), np.arange(8000) // 2)
    _, first, counts = np.unique(questions.reshape(4000, -1), axis=0, return_index=True, return_counts=True)
    assert len(first) > 10
    assert log_chances(setup.questioner, dialogues).exp()[first].tolist() == pytest.approx(counts / 4000, abs=0.02)


def test_the_gradient_matches_the_exact_one(setup, data):
    """With one turn, a game has no female word just when its question is a lone question mark."""
    matcher = Grouping().matcher
    games = np.flatnonzero(data.corpus.consensus(matcher)[:, 0] & (data.corpus.question_rows.counts > 0))[:1]
    silent = assemble(scenes_of(data, games, "cpu"), np.array([[QUESTION_MARK]]), np.array([0]), np.array([0]))
    exact = log_chances(setup.questioner, silent).exp().sum()
    divergence = SampledDivergence(data, matcher, np.tile([1.0, 0.0], (len(data.corpus.games), 1)), 1, ALONE)
    found = divergence.loss(setup.questioner, setup.oracle, games.repeat(4000), np.random.default_rng(0))
    assert found.item() == pytest.approx(exact.item(), abs=0.02)
    weights = [*setup.questioner.encoder.parameters(), *setup.questioner.generator.parameters()]
    mine, true = (torch.cat([g.flatten() for g in torch.autograd.grad(value, weights)]) for value in (found, exact))
    assert (mine - true).norm() < 0.1 * true.norm()
