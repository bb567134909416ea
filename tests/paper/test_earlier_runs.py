"""Run folders from before the paper's schedule. The stored one has CL finished, and LEATHER stopped in epoch 3 of 6."""

import json
import shutil
from pathlib import Path

import pytest

from evenhand import EvenhandError, guesswhat
from evenhand.paper.guesswhat import experiment
from evenhand.training.checkpoints import read_notes
from tests.paper.games import game, write_corpus

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
OPTIONS = {"preset": "small", "set": {"turns": 2}, "seeds": 1, "device": "cpu", "precision": "float32"}
WARNING = "began on an earlier schedule"


@pytest.fixture
def games(tmp_path):
    """Three games an image, of which one is lost."""
    games = [game(n, 1 + n // 3, ["is it a dog?"], status="success" if n % 3 else "failure") for n in range(21)]
    splits = {"train": games[:15], "valid": games[15:18], "test": games[18:]}
    folder = write_corpus(tmp_path / "corpus", splits, packed=False)
    shutil.copy(STORED / "features.h5", folder)
    return folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "guesswhat-folder", tmp_path / "run")


@pytest.fixture
def steps(monkeypatch):
    """The name and the games of each update."""
    apply_update, taken = experiment.apply_update, []

    def noted(update, *others):
        taken.append((update.name, update.games.tolist()))
        return apply_update(update, *others)

    monkeypatch.setattr(experiment, "apply_update", noted)
    return taken


def name_the_schedule(folder, follow):
    manifest = json.loads((folder / "run.json").read_text())
    manifest["settings"]["settings"]["follow"] = follow
    (folder / "run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("named", [False, True])
def test_finished_stages_logs_and_figures_are_kept(games, folder, steps, named):
    if named:
        name_the_schedule(folder, "version-1")
    kept = {path: path.read_bytes() for path in [folder / "oracle.safetensors", *folder.glob("seed-0/*")]}
    before = guesswhat.Table1.load(folder / "table.json")
    for _ in range(2):  # the second time, run.json is in today's format
        table = guesswhat.run(games, out=folder, algorithm="CL", **OPTIONS)
        assert table.rows == before.rows and table.curves == before.curves
        assert WARNING in table.notes[-1] and table.setting.startswith("The settings of run.json")
    assert steps == [] and kept == {path: path.read_bytes() for path in kept}


def test_a_stopped_stage_goes_on_under_todays_schedule_and_says_so(games, folder, steps, caplog):
    stopped = read_notes(folder / "seed-0" / "LEATHER.safetensors")["state"]
    assert (len(stopped["curve"]), stopped["step"]) == (3, 2)
    table = guesswhat.run(games, out=folder, algorithm="LEATHER", **OPTIONS)
    assert WARNING in caplog.text
    assert table.curves["LEATHER"][0][:3] == stopped["curve"]
    # One game for each of five images makes two batches an epoch, and the human epoch is the sixth, not the fifth.
    assert [name for name, _ in steps] == ["self-play", "human"] * 5 + ["asking"] * 3
    assert [len(played) for name, played in steps if name == "self-play"] == [1, 4, 1, 4, 1]
    human_games = {number for name, dialogues in steps if name == "human" for number in dialogues}
    assert human_games & {0, 3, 6, 9, 12}, "lost games are in the extra step now"


def test_a_run_with_no_checkpoint_keeps_its_sizes_and_can_be_played(games, tmp_path, monkeypatch, cli):
    folder = tmp_path / "run"
    folder.mkdir()
    shutil.copy(STORED / "guesswhat-run.json", folder / "run.json")
    table = guesswhat.run(games, out=folder, algorithm="LEATHER", **OPTIONS)
    assert len(table.curves["LEATHER"][0]) == 1 + 6
    settings = json.loads((folder / "run.json").read_text())["settings"]["settings"]
    assert (settings["follow"], settings["questioner"]["state"]) == ("paper", 64)
    monkeypatch.setattr("builtins.input", lambda prompt: "1" if "Pick" in prompt else "g")
    assert "It guesses" in cli("guesswhat", "play", folder).out


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"follow": "code"}, "follow is 'paper', not 'code'"), ({"follow": "version-1"}, "'version-1'")],
)
def test_it_cannot_change_its_settings(games, folder, changes, message):
    with pytest.raises(EvenhandError, match=message):
        guesswhat.run(games, out=folder, algorithm="CL", **OPTIONS | {"set": changes})


def test_a_run_on_the_papers_schedule_is_still_held_to_its_preset(games, folder):
    name_the_schedule(folder, "paper")
    with pytest.raises(EvenhandError, match="holds another run"):
        guesswhat.run(games, out=folder, **OPTIONS)


def test_figures_that_an_old_table_lacks_are_undefined():
    table = guesswhat.Table1.load(STORED / "table.json")
    assert table.format == 2 and table.baselines == table.sampled == []
    for figure in (table.rows[0].groups["female"].missed, table.contrasts[0].figures["repq"]):
        assert (figure.mean, figure.by_seed) == (None, [None, None])
    assert "| DS − CL |  | +50.0 ±10.0\\* | n/a |" in table.to_markdown()
