"""The fast path against the direct reading of the algorithm, on PyTorch's own LSTM and autograd."""

import numpy as np
import pytest
import torch

from benchmarks import guesswhat_baseline as baseline
from benchmarks.guesswhat_weights import make_talkative, widen
from evenhand.paper.guesswhat import losses, prefix_lstm
from evenhand.paper.guesswhat.batches import dialogues_of, scenes_of
from evenhand.paper.guesswhat.corpus import FIRST_ANSWER, START
from evenhand.paper.guesswhat.networks import _TOKENS_BETWEEN_CHECKS, Oracle, Questioner, oracle_answerer, play_games
from evenhand.paper.guesswhat.settings import load_settings

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(autouse=True, params=["plain", "packed"])
def weight_layout(request, monkeypatch):
    if request.param == "packed":  # as at paper size
        monkeypatch.setattr(prefix_lstm, "_SIZE_WORTH_PACKING", 0)


def players(data, preset, device="cpu", talkative=True):
    settings, sizes = load_settings(preset), (len(data.vocabulary), 91)
    torch.manual_seed(0)
    questioner, oracle = Questioner(settings.questioner, *sizes, 16), Oracle(settings.oracle, *sizes)
    if talkative:
        make_talkative(questioner, oracle, torch.tensor(data.features))
    return questioner.to(device), oracle.to(device)


def gradients(model, loss):
    torch.manual_seed(1)  # the same dropout
    model.zero_grad()
    value = loss()
    value.backward()
    return {"loss": value.detach()} | {name: p.grad for name, p in model.named_parameters() if p.grad is not None}


def histories(played):
    turns = list(zip(played.questions, played.answers, strict=True))
    return [
        [START] + [int(token) for q, a in turns for token in [*q[game][q[game] > 0], FIRST_ANSWER + a[game]]]
        for game in range(len(played.logits))
    ]


def with_questions(data, count=40):
    return np.flatnonzero(data.corpus.question_rows.counts)[:count]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("talkative", "check_every"), [(True, 1), (True, 8), (False, 1)])
def test_self_play_has_the_same_games_loss_and_gradients(data, tiny, monkeypatch, device, talkative, check_every):
    monkeypatch.setitem(_TOKENS_BETWEEN_CHECKS, "cpu", check_every)  # 8 is how a GPU plays
    questioner, oracle = players(data, tiny, device, talkative)
    scenes = scenes_of(data, np.arange(40), torch.device(device))
    played = play_games(questioner, scenes, oracle_answerer(oracle, scenes), 8)
    assert histories(played) == baseline.self_play(questioner, oracle, scenes, 8)[1]
    if talkative:  # the games are varied enough for the comparison to mean something
        assert len(set(map(len, histories(played)))) > 2 and len(np.unique(played.answers)) > 1
    fast = gradients(questioner, lambda: losses.self_play_loss(questioner, oracle, scenes, 8))
    slow = gradients(questioner, lambda: baseline.self_play(questioner, oracle, scenes, 8)[0])
    torch.testing.assert_close(fast, slow, rtol=1e-3, atol=1e-6)
    assert not any(name.startswith("generator") for name in fast)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("ask", "guess"), [(True, False), (False, True), (True, True)])
def test_supervised_steps_have_the_same_loss_and_gradients(data, tiny, device, ask, guess):
    questioner, _ = players(data, tiny, device, talkative=False)
    dialogues = dialogues_of(data, with_questions(data), torch.device(device))
    fast = gradients(questioner, lambda: losses.human_loss(questioner, dialogues, asking=ask, guessing=guess))
    slow = gradients(questioner, lambda: baseline.supervised(questioner, dialogues, asking=ask, guessing=guess))
    torch.testing.assert_close(fast, slow, rtol=1e-3, atol=1e-6)


def test_the_authors_variants_have_the_same_loss_and_gradients(data, tiny):
    questioner, oracle = players(data, tiny)
    games = with_questions(data)
    dialogues = dialogues_of(data, games, torch.device("cpu"))
    early = dialogues.guessed_early(np.arange(40) % (data.corpus.question_rows.counts[games] + 1))

    def loss(human, playing):
        guessing = human(questioner, early, asking=False, guessing=True, padded_to=20)
        return guessing + playing(questioner, oracle, dialogues.scenes, 3, 20)

    fast = gradients(questioner, lambda: loss(losses.human_loss, losses.self_play_loss))
    slow = gradients(questioner, lambda: loss(baseline.supervised, lambda *given: baseline.self_play(*given)[0]))
    torch.testing.assert_close(fast, slow, rtol=1e-3, atol=1e-6)


def test_the_oracle_has_the_same_loss_and_gradients(data, tiny):
    _, oracle = players(data, tiny)
    dialogues = dialogues_of(data, with_questions(data), torch.device("cpu"))
    targets = dialogues.scenes.target_rows[dialogues.asker]

    def direct():
        questions = [row[row > 0].tolist() for row in dialogues.questions]
        scenes = dialogues.scenes
        logits = baseline.oracle_logits(oracle, questions, scenes.categories[targets], scenes.boxes[targets])
        return torch.nn.functional.cross_entropy(logits, torch.from_numpy(dialogues.answers))

    fast = gradients(oracle, lambda: losses.oracle_loss(oracle, dialogues))
    torch.testing.assert_close(fast, gradients(oracle, direct), rtol=1e-3, atol=1e-6)


def test_bfloat16_gradients_point_the_same_way(data, tiny):
    questioner, oracle = players(data, tiny, talkative=False)
    games = with_questions(data)
    scenes = scenes_of(data, games, torch.device("cpu"))

    def played(low_precision):
        with torch.autocast("cpu", torch.bfloat16, enabled=low_precision):
            return histories(play_games(questioner, scenes, oracle_answerer(oracle, scenes), 2))

    # Rounding can tip a near tie between two words, and another game has another gradient.
    alike = [exact == rough for exact, rough in zip(played(False), played(True), strict=True)]
    assert sum(alike) > len(games) / 3
    dialogues = dialogues_of(data, games[alike], torch.device("cpu"))

    def loss(low_precision):
        with torch.autocast("cpu", torch.bfloat16, enabled=low_precision):
            playing = losses.self_play_loss(questioner, oracle, dialogues.scenes, 2)
            return playing + losses.human_loss(questioner, dialogues, asking=True, guessing=True)

    exact, rough = (gradients(questioner, lambda low=low: loss(low)) for low in (False, True))
    assert exact["loss"] != rough["loss"]
    for name in exact:
        assert torch.cosine_similarity(exact[name].flatten(), rough[name].flatten(), dim=0) > 0.97, name


def test_widened_players_play_the_same_games(data, tiny):
    narrow, settings = players(data, tiny), load_settings("small", {"oracle.layers": [30]})
    wide = Questioner(settings.questioner, 3000, 100, 16), Oracle(settings.oracle, 3000, 100)
    for pair in zip(narrow, wide, strict=True):
        widen(*pair)
    scenes = scenes_of(data, np.arange(20), torch.device("cpu"))
    before, after = (play_games(asks, scenes, oracle_answerer(answers, scenes), 4) for asks, answers in (narrow, wide))
    assert histories(after) == histories(before)
    torch.testing.assert_close(after.logits, before.logits)


def test_shared_beginnings_are_computed_once(data, tiny):
    history = players(data, tiny)[0].encoder.history()
    nodes = history.extend(np.zeros(3, dtype=int), np.array([[7, 8, 9], [7, 8, 0], [7, 9, 9]]))
    assert len(history) == 1 + 5
    assert nodes[1, 2] == nodes[0, 1]


def test_padding_objects_have_no_probability(data, tiny):
    questioner, oracle = players(data, tiny)
    scenes = scenes_of(data, np.arange(20), torch.device("cpu"))
    chances = play_games(questioner, scenes, oracle_answerer(oracle, scenes), 1).logits.softmax(1)
    assert (chances > 0).sum(1).tolist() == data.corpus.object_rows.counts[:20].tolist()


def test_paper_sizes():
    settings = load_settings("paper")
    with torch.device("meta"):
        models = Questioner(settings.questioner, 4901, 91, 2048), Oracle(settings.oracle, 4901, 91)
    questioner, oracle = (sum(p.numel() for p in model.parameters()) for model in models)
    encoder = 4901 * 512 + 4 * 1024 * (512 + 1024 + 2) + (1024 + 2048 + 1) * 512
    generator = 4901 * 512 + 2049 * 512 + 4 * 512 * (1024 + 512 + 2) + 513 * 4901
    guesser = 91 * 256 + (256 + 8 + 1) * 512 + 513 * 512
    assert questioner == encoder + generator + guesser
    assert round(oracle / 1e6, 1) == 4.4
