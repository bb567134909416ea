"""Which parameters each step changes, and which data it sees."""

import json
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from evenhand import EvenhandError, guesswhat
from evenhand.data.options import Grouping
from evenhand.guesswhat import CL, DS, LEATHER, TD, Algorithm
from evenhand.paper.guesswhat import schedules
from evenhand.paper.guesswhat.corpus import caption_labels, find_captions, read_corpus
from evenhand.paper.guesswhat.experiment import apply_update
from evenhand.paper.guesswhat.losses import guess_loss
from evenhand.paper.guesswhat.networks import Oracle, Questioner
from evenhand.paper.guesswhat.settings import load_settings
from evenhand.systems.device import choose_hardware
from tests.paper.games import splits, write_corpus


class Setup:
    def __init__(self, data, preset, follow="paper", captioned=None):
        self.hardware = choose_hardware("cpu", "float32")
        changes = {"self_play.language_every": 5, "pretraining.guesser_every": 7, "turns": 6, "follow": follow}
        settings = load_settings(preset, changes | {"pretraining.batch_size": 400, "self_play.batch_size": 50})
        self.schedules = schedules.Schedules(
            data, settings, self.hardware.device, Grouping().matcher, captioned=captioned
        )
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
    assert first(setup.schedules.pretraining(setup.questioner, 0, 8)) == {"encoder", "generator", "guesser"}
    assert first(setup.schedules.pretraining(setup.questioner, 0, 7)) == {"encoder", "generator"}
    play, human = setup.epoch(LEATHER, 2)[:2]
    assert setup.changed_by(play) == {"encoder", "guesser"}
    assert setup.changed_by(human) == {"encoder"}
    assert first(setup.epoch(LEATHER, 1)) == {"encoder", "generator"}
    assert setup.changed_by(setup.epoch(TD, 2)[1]) == {"encoder", "generator"}
    own = Algorithm("OWN", LEATHER.human_games, updates=["generator"])
    assert setup.changed_by(setup.epoch(own, 2)[1]) == {"generator"}


def training_games(data, **wanted):
    games = data.corpus.games.with_row_index().filter(split="train", **wanted)
    return games.filter(games["questions"].is_between(1, 6))["index"].to_list()


def human_steps(setup, algorithm):
    return [update for epoch in range(2, 40) for update in setup.epoch(algorithm, epoch) if update.name == "human"]


def test_the_first_epoch_of_five_is_on_human_questions_and_the_rest_are_self_play(setup):
    for algorithm in (CL, LEATHER, DS, TD):
        assert [epoch for epoch in range(1, 12) if setup.epoch(algorithm, epoch)[0].name == "asking"] == [1, 6, 11]
        assert {update.name for update in setup.epoch(algorithm, 6)} == {"asking"}
        steps = ["self-play"] if algorithm is CL else ["self-play", "human"]
        assert [update.name for update in setup.epoch(algorithm, 5)] == steps * 3  # 140 images, 50 at a time


def test_the_guesser_is_pretrained_in_the_first_epoch_of_seven(setup):
    names = {epoch: next(setup.schedules.pretraining(setup.questioner, 0, epoch)).name for epoch in range(1, 17)}
    assert [epoch for epoch, name in names.items() if "guessing" in name] == [1, 8, 15]


@pytest.mark.parametrize(("preset", "played"), [("paper", 4), ("small", 4), ("demo", 2)])
def test_every_preset_ends_on_self_play(setup, data, preset, played):
    settings = load_settings(preset)
    schedule = schedules.Schedules(data, settings, setup.hardware.device, Grouping().matcher)
    last = range(settings.self_play.epochs - played, settings.self_play.epochs + 1)
    first_steps = [next(schedule.self_play(setup.questioner, setup.oracle, CL, np.arange(0), 0, e)) for e in last]
    assert [update.name for update in first_steps] == ["asking", *["self-play"] * played]


def test_the_human_epoch_has_self_plays_batch_size_in_questions(setup, data):
    def questions(updates):
        return [data.corpus.question_rows.counts[update.games].sum() for update in updates][:-1]

    # A dialogue is never cut, and has at most 6 questions.
    assert max(abs(count - 50) for count in questions(setup.epoch(CL, 1))) < 6
    assert max(abs(count - 400) for count in questions(setup.schedules.pretraining(setup.questioner, 0, 1))) < 6
    seen = np.concatenate([update.games for update in setup.epoch(CL, 1)])
    assert sorted(seen) == training_games(data, success=True)


def test_all_three_play_one_game_an_image_in_the_same_order(setup, data):
    orders = [np.concatenate([u.games for u in setup.epoch(a, 2) if u.name == "self-play"]) for a in (CL, LEATHER, DS)]
    assert sorted(data.corpus.image[orders[0]]) == sorted(set(data.corpus.image[data.corpus.split("train")]))
    assert all(np.array_equal(order, orders[0]) for order in orders)
    assert not np.array_equal(setup.epoch(CL, 3)[0].games, setup.epoch(CL, 2)[0].games)


def test_leather_sees_all_human_dialogues_failed_ones_too_and_ds_a_balanced_part(setup, data):
    def seen(algorithm):
        return np.unique([game for update in human_steps(setup, algorithm) for game in update.games])

    usable = training_games(data)
    assert seen(LEATHER).tolist() == usable != training_games(data, success=True)
    labels = setup.membership[seen(DS)]
    assert set(seen(DS)) < set(usable)
    assert labels.any(1).all()
    assert labels.sum(0).tolist() == [setup.membership[usable].sum(0).min()] * 2


def test_targets_are_drawn_afresh_each_epoch(setup, monkeypatch):
    monkeypatch.setattr(schedules, "self_play_loss", lambda questioner, oracle, scenes, *_: scenes.targets)
    games = np.arange(100)
    first, again, second = (setup.epoch(CL, epoch)[0].loss(games) for epoch in (2, 2, 3))
    assert torch.equal(first, again)
    assert (first != second).float().mean() > 0.6


@pytest.mark.parametrize("follow", ["paper", "code"])
def test_the_extra_step_guesses_from_whole_dialogues_or_as_the_code_from_beginnings(data, tiny, monkeypatch, follow):
    def turns_heard(questioner, dialogues, *_, **options):
        answers = np.isin(dialogues.history, [3, 4, 5]).cumsum(1)
        return answers[np.arange(len(answers)), dialogues.guessed_after].tolist()

    monkeypatch.setattr(schedules, "human_loss", turns_heard)
    steps = human_steps(Setup(data, tiny, follow), LEATHER)
    heard = {pair for update in steps for pair in zip(update.games.tolist(), update.loss(update.games), strict=True)}
    lengths = {game: data.corpus.question_rows.counts[game] for game in training_games(data)}
    if follow == "paper":
        assert heard == set(lengths.items())
    else:
        assert heard <= {(game, turns) for game, length in lengths.items() for turns in range(length + 1)}
        assert {turns - lengths[game] for game, turns in heard} == set(range(-6, 1))


def test_the_code_leaves_padding_objects_a_logit_of_0(data, tiny):
    logits, scenes = torch.tensor([[math.log(3), math.log(2), -math.inf]]), SimpleNamespace(targets=torch.tensor([0]))
    assert guess_loss(logits, scenes).item() == pytest.approx(math.log(5 / 3))
    assert guess_loss(logits, scenes, 20).item() == pytest.approx(math.log((5 + 18) / 3))

    def losses(follow):
        setup = Setup(data, tiny, follow)
        setup.questioner.eval()
        updates = next(setup.schedules.pretraining(setup.questioner, 0, 1)), setup.epoch(CL, 2)[0]
        return np.array([update.loss(update.games).item() for update in updates])

    assert (losses("code") > losses("paper") + 0.5).all()


def test_the_code_downsamples_by_captions(data, tiny, corpus):
    captioned = caption_labels(find_captions(corpus), data.corpus, Grouping().matcher)
    chosen = Setup(data, tiny, "code", captioned).schedules.chosen_humans(DS, 0)
    assert captioned[chosen].sum(0).tolist() == [captioned[training_games(data)].sum(0).min()] * 2
    assert not data.corpus.consensus(Grouping().matcher)[chosen].any(1).all()


def test_any_caption_labels_its_image(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", splits())
    captions = [(1, "A dog."), (1, "A man and a girl."), (2, "His kite."), (3, "A manhole."), (99, "A woman.")]
    (corpus / "annotations").mkdir()
    content = {"annotations": [{"image_id": image, "caption": text} for image, text in captions]}
    (corpus / "annotations" / "captions_val2014.json").write_text(json.dumps(content))
    labels = caption_labels(find_captions(corpus), read_corpus(corpus), Grouping().matcher)
    assert labels.tolist() == [[True, True]] * 3 + [[False, True]] * 2 + [[False, False]] * 5


def test_a_run_that_follows_the_code_needs_captions_for_ds_alone(corpus, tiny, tmp_path):
    bare = shutil.copytree(corpus, tmp_path / "corpus", ignore=shutil.ignore_patterns("captions*"))
    options = {"out": tmp_path / "run", "preset": tiny, "set": {"follow": "code"}, "seeds": 1}
    with pytest.raises(EvenhandError, match=r"Put COCO's captions_train2014\.json"):
        guesswhat.run(bare, algorithm="DS", **options)
    assert guesswhat.run(bare, algorithm="LEATHER", **options).rows[0].acc.mean > 0
    (bare / "captions_train2014.json").write_text("[]")
    with pytest.raises(EvenhandError, match="is not a COCO captions file"):
        guesswhat.run(bare, algorithm="DS", **options)
    assert "follow = code" in guesswhat.run(corpus, algorithm="DS", **options).setting


def test_the_learning_rate_cools_over_the_last_epochs(tiny):
    changes = {"pretraining.epochs": 10, "pretraining.cooling_epochs": 4, "pretraining.learning_rate": 0.1}
    stage = load_settings(tiny, changes).pretraining
    assert [stage.rate_at(done) for done in (0, 6, 8, 9.5)] == pytest.approx([0.1, 0.1, 0.05, 0.0125])
    assert load_settings("paper").pretraining.rate_at(99.9) == 1e-4
