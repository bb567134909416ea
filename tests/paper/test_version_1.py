"""Run folders that do not say what they follow keep the presets and the schedule that they began with."""

import json
import shutil
from pathlib import Path

import pytest

from evenhand import EvenhandError, guesswhat
from evenhand.paper.guesswhat import stages
from tests.paper.games import game, write_corpus

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
CHANGES = {"oracle.epochs": 1, "pretraining.epochs": 2, "pretraining.guesser_every": 2, "turns": 2}
CHANGES |= {"pretraining.batch_size": 6, "self_play.batch_size": 4, "least_word_count": 1}
OPTIONS = {"preset": "small", "set": CHANGES, "seeds": 1, "algorithm": "LEATHER", "device": "cpu"}


def write_games(folder):
    """Three games an image, of which one is lost."""
    games = [game(n, 1 + n // 3, ["is it a dog?"], status="success" if n % 3 else "failure") for n in range(21)]
    write_corpus(folder, {"train": games[:15], "valid": games[15:18], "test": games[18:]}, packed=False)
    shutil.copy(STORED / "features.h5", folder)
    return folder


@pytest.fixture
def begun(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(STORED / "guesswhat-run.json", tmp_path / "run" / "run.json")
    return write_games(tmp_path / "corpus"), tmp_path / "run"


def test_it_takes_the_steps_that_version_1_took(begun, monkeypatch, cli):
    apply_update, steps = stages.apply_update, []

    def noted(update, optimiser, *others):
        steps.append([update.name, update.games.tolist(), optimiser.param_groups[0]["lr"]])
        return apply_update(update, optimiser, *others)

    monkeypatch.setattr(stages, "apply_update", noted)
    table = guesswhat.run(begun[0], out=begun[1], **OPTIONS)
    assert steps == json.loads((STORED / "guesswhat-steps.json").read_text())
    assert any("keeps the schedule version-1" in note for note in table.notes)
    assert "follow" not in json.loads((begun[1] / "run.json").read_text())["settings"]["settings"]
    monkeypatch.setattr("builtins.input", lambda prompt: "1" if "Pick" in prompt else "g")
    assert "It guesses" in cli("guesswhat", "play", begun[1]).out


def test_it_cannot_change_to_another_schedule(begun):
    with pytest.raises(EvenhandError, match="began on the schedule version-1"):
        guesswhat.run(begun[0], out=begun[1], **OPTIONS | {"set": CHANGES | {"follow": "paper"}})
