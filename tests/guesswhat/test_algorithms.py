"""Which parameters each step changes, and which data it sees."""

import numpy as np
import pytest
import torch

from evenhand.data.options import Grouping
from evenhand.guesswhat import CL, DS, LEATHER, TD, Algorithm, schedules
from evenhand.guesswhat.nets.oracle import Oracle
from evenhand.guesswhat.nets.questioner import Questioner
from evenhand.guesswhat.settings import load_settings
from evenhand.guesswhat.stages import apply_update
from evenhand.systems.device import choose_hardware


class Setup:
    def __init__(self, data, preset):
        self.hardware = choose_hardware("cpu", "float32")
        settings = load_settings(preset, {"self_play.language_every": 5, "pretraining.guesser_every": 7, "turns": 6})
        self.schedules = schedules.Schedules(data, settings, self.hardware.device, Grouping().matcher)
        torch.manual_seed(0)
        self.questioner = Questioner(settings.questioner, len(data.vocabulary), 91, 16)
        self.oracle = Oracle(settings.oracle, len(data.vocabulary), 91)
        self.parts = dict(self.questioner.named_children()) | {"oracle": self.oracle}
        self.optimiser = torch.optim.Adam([*self.questioner.parameters(), *self.oracle.parameters()])
        self.membership = data.corpus.consensus(Grouping().matcher)

    def epoch(self, algorithm, epoch):
        humans = self.schedules.chosen_humans(algorithm, 0)
        return list(self.schedules.self_play(self.questioner, self.oracle, algorithm, humans, 0, epoch))

    def changed_by(self, update):
        before = {name: [p.clone() for p in part.parameters()] for name, part in self.parts.items()}
        apply_update(update, self.optimiser, self.hardware)
        return {n for n, part in self.parts.items() if not all(map(torch.equal, before[n], part.parameters()))}


@pytest.fixture
def setup(data, tiny):
    return Setup(data, tiny)


def test_each_step_changes_its_own_parts_even_with_momentum_elsewhere(setup):
    def first(updates):
        return setup.changed_by(next(iter(updates)))

    assert first(setup.schedules.oracle(setup.oracle, 0, 1)) == {"oracle"}
    assert first(setup.schedules.pretraining(setup.questioner, 0, 7)) == {"encoder", "generator", "guesser"}
    assert first(setup.schedules.pretraining(setup.questioner, 0, 8)) == {"encoder", "generator"}
    play, human = setup.epoch(LEATHER, 1)[:2]
    assert setup.changed_by(play) == {"encoder", "guesser"}
    assert setup.changed_by(human) == {"encoder"}
    assert first(setup.epoch(LEATHER, 5)) == {"encoder", "generator"}
    assert setup.changed_by(setup.epoch(TD, 1)[1]) == {"encoder", "generator"}
    own = Algorithm("OWN", LEATHER.human_games, updates=["generator"])
    assert setup.changed_by(setup.epoch(own, 1)[1]) == {"generator"}


def test_the_order_of_steps(setup):
    assert [update.name for update in setup.epoch(CL, 4)] == ["self-play"] * 3
    for algorithm in (LEATHER, DS, TD):
        assert [update.name for update in setup.epoch(algorithm, 4)] == ["self-play", "human"] * 3
    for algorithm in (CL, LEATHER, DS):
        assert {update.name for update in setup.epoch(algorithm, 10)} == {"asking"}


def test_all_three_play_every_training_game_in_the_same_order(setup, data):
    orders = [np.concatenate([u.games for u in setup.epoch(a, 1) if u.name == "self-play"]) for a in (CL, LEATHER, DS)]
    assert sorted(orders[0]) == sorted(data.corpus.split("train"))
    assert all(np.array_equal(order, orders[0]) for order in orders)


def test_leather_sees_all_human_dialogues_and_ds_a_balanced_part(setup, data):
    def seen(algorithm):
        return np.unique([g for e in range(1, 5) for u in setup.epoch(algorithm, e)[1::2] for g in u.games])

    usable = data.corpus.games.with_row_index().filter(split="train", success=True)
    usable = usable.filter(usable["questions"].is_between(1, 6))["index"].to_list()
    assert seen(LEATHER).tolist() == usable
    labels = setup.membership[seen(DS)]
    assert set(seen(DS)) < set(usable)
    assert labels.any(1).all()
    assert labels.sum(0).tolist() == [setup.membership[usable].sum(0).min()] * 2


def test_targets_are_drawn_afresh_each_epoch(setup, monkeypatch):
    monkeypatch.setattr(schedules, "self_play_loss", lambda questioner, oracle, scenes, turns: scenes.targets)
    games = np.arange(100)
    first, again, second = (setup.epoch(CL, epoch)[0].loss(games) for epoch in (1, 1, 2))
    assert torch.equal(first, again)
    assert (first != second).float().mean() > 0.6
