import io
import json
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import stats

import evenhand
from evenhand import EvenhandError, guesswhat
from evenhand.paper.guesswhat import api, experiment
from evenhand.paper.guesswhat.figures import Figure, likeness
from evenhand.training.checkpoints import read_notes, save_checkpoint
from tests.helpers import result
from tests.paper.games import game, splits, write_corpus

ON_CPU = {"device": "cpu", "precision": "float32"}


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def test_likeness_is_pooled():
    assert likeness([["is it red"], ["is it red"]]).ldiv == 0.5
    found = likeness([["a ?", "b ?", "a ?"], ["a ?"]])
    assert (found.tokens, found.ldiv, found.qdiv, found.repq) == (8, 3 / 8, 2 / 4, 1 / 2)


def test_the_interval_over_seeds_is_students():
    values = [0.5, 0.56, 0.59]
    assert Figure.of(values).interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-5)
    assert Figure.of([0.5]).interval is None
    assert Figure.of([0.5, None]).mean is None


def test_a_run_writes_table_1_marked_as_simulated(finished):
    folder, table = finished
    assert [(row.algorithm, len(row.acc.by_seed)) for row in table.rows] == [
        (name, 2) for name in ("CL", "LEATHER", "DS", "TD")
    ]
    assert guesswhat.Table1.load(folder / "table.json").rows == table.rows
    assert max(map(len, str(table).splitlines())) <= 80
    assert len(str(table).splitlines()) <= 40 and "Before self-play" in str(table) and "\nTD " in str(table)
    for text in (str(table), (folder / "table.tex").read_text(), (folder / "report.html").read_text()):
        assert "SIMULATED" in text and "LEATHER" in text
    assert [len(curve) for curve in table.curves["DS"]] == [3, 3]
    assert table.curves["DS"][0][0]["games won"] == table.curves["pretrained"][0][-1]["games won"]


def test_games_reach_the_audit_as_ordinary_records(finished):
    folder, table = finished
    found, equity = result(evenhand.audit(folder / "records" / "DS.jsonl"), "male"), table.rows[2].groups["male"]
    assert (found.balanced_mean, found.td) == pytest.approx((equity.balanced_mean.mean, equity.td.mean))
    assert found.clusters1 + found.clusters0 == 30


def test_finished_stages_are_skipped_and_a_users_algorithm_joins(corpus, tiny, copy, finished, cli):
    saved = {path: path.stat().st_mtime_ns for path in copy.glob("seed-*/*")}
    own = f"{Path(__file__).parents[2] / 'examples' / 'own_algorithm.py'}:UPSAMPLED"
    options = ["--preset", tiny, "--seeds", 2, "--algorithm", "ds", "--algorithm", own, "--json", "-"]
    ended = cli("guesswhat", "run", corpus, "--out", copy, *options)
    rows = json.loads(ended.out)["rows"]
    assert "also has CL, LEATHER" in ended.err
    assert [row["algorithm"] for row in rows] == ["DS", "UPSAMPLED"]
    assert rows[0]["acc"]["by_seed"] == finished[1].rows[2].acc.by_seed
    assert saved == {path: path.stat().st_mtime_ns for path in saved}


def test_stops_in_every_stage_resume_to_the_same_weights(corpus, tiny, finished, tmp_path, monkeypatch):
    apply_update, steps, stops = experiment.apply_update, [], 0

    def interrupted(*arguments):
        steps.append(arguments[0].name)
        if len(steps) % 7 == 2:
            signal.raise_signal(signal.SIGINT)
        return apply_update(*arguments)

    monkeypatch.setattr(experiment, "apply_update", interrupted)
    while not (tmp_path / "table.json").exists():
        try:
            table = guesswhat.run(corpus, out=tmp_path, preset=tiny, seeds=1, algorithm="LEATHER", **ON_CPU)
        except KeyboardInterrupt:
            stops += 1
    assert stops >= 4
    assert table.curves["LEATHER"][0] == finished[1].curves["LEATHER"][0]
    weights = (load_file(folder / "seed-0" / "LEATHER.safetensors") for folder in (tmp_path, finished[0]))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_new_process_reads_the_same_word_ids_from_a_checkpoint(finished, corpus, tiny, copy):
    (copy / "seed-0" / "CL.games.json").unlink()
    shutil.rmtree(copy / "prepared")
    command = ["guesswhat", "run", corpus, "--out", copy, "--preset", tiny, "--seeds", "1", "--precision", "float32"]
    subprocess.run([sys.executable, "-m", "evenhand", *command, "--device", "cpu"], check=True, capture_output=True)
    assert (copy / "seed-0" / "CL.games.json").read_bytes() == (finished[0] / "seed-0" / "CL.games.json").read_bytes()


def test_a_checkpoint_with_another_vocabulary_is_refused(corpus, tiny, copy):
    path = copy / "seed-1" / "DS.safetensors"
    notes = read_notes(path)
    save_checkpoint(path, {}, notes | {"vocabulary": notes["vocabulary"][::-1]})
    with pytest.raises(EvenhandError, match=r"DS.safetensors was trained with another vocabulary"):
        guesswhat.run(corpus, out=copy, preset=tiny)
    assert not (copy / "seed-2").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "self_play.epoch=3"], "unknown setting 'self_play.epoch'. Did you mean 'epochs'?"),
        (["--set", "oracle.epochs=0"], "Expected `int` >= 1 - at `oracle.epochs`"),
        (["--set", "turns=3"], "holds another run (settings.turns is 8, not 3)"),
        (["--set", "follow=code"], "settings.follow is 'paper', not 'code'"),
        (["--set", "follow=authors"], "'authors'"),
        (["--preset", "papr"], "There is no preset 'papr'"),
        (["--algorithm", "LETHER"], "Did you mean 'LEATHER'?"),
    ],
)
def test_bad_settings(corpus, tiny, finished, cli, options, message):
    stopped = cli("guesswhat", "run", corpus, "--out", finished[0], "--preset", tiny, *options)
    assert stopped.status == 2
    assert message in stopped.err


def test_the_authors_logs_by_hand(tmp_path, cli):
    corpus = write_corpus(tmp_path / "corpus", splits())  # test games 8, 9, 10: female, male, neither
    log = {
        "8": {"gen_dialogue": "<start> is it a man ? <no> is it a man ? <no>", "target_id": 1, "guess_id": 1},
        "9": {"gen_dialogue": "<start> is he left ? <yes>", "target_id": 12, "guess_id": 13},
        "10": {"gen_dialogue": "<start> is it red ? <n/a> <padding>", "target_id": 1, "guess_id": 19},
    }
    (tmp_path / "log.json").write_text(json.dumps(log))
    (row,) = guesswhat.evaluate(corpus, {"CL": tmp_path / "log.json"}).rows
    assert (row.acc.mean, row.repq.mean, row.qdiv.mean, row.ldiv.mean) == pytest.approx((1 / 3, 1 / 3, 3 / 4, 8 / 18))
    figures = {name: (found.gap.mean, found.balanced_mean.mean) for name, found in row.groups.items()}
    assert figures == {"female": (1, 0.5), "male": (0.5, 0.25)}
    assert cli("guesswhat", "evaluate", corpus, "CL=log.json", "CL=log.json", "--out", "table").status == 0
    assert r"CL & 33.3 {\scriptsize$\pm$0.0}" in (tmp_path / "table" / "table.tex").read_text()
    (tmp_path / "log.json").write_text(json.dumps({"77": log["8"]}))
    assert "log.json, game 77: the corpus has no such game" in cli("guesswhat", "evaluate", corpus, "log.json").err


def test_a_person_plays_the_oracle(finished, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("99\n2\ny\nperhaps\nN\na\ng\n"))
    played = cli("guesswhat", "play", finished[0], "--algorithm", "ds", "--game", 3)
    assert played.status == 0
    assert played.out.count("Type one of") == 2
    assert "4/8" in played.out and "5/8" not in played.out
    assert ("It guesses 2," in played.out) == ("Right!" in played.out)
    assert "The input ended" in cli("guesswhat", "play", finished[0]).err


def easy_game(number):
    """Two questions tell the three objects apart."""
    target, person = 11 + number % 3, ["woman", "man"][number % 2]
    questions = [f"is it a {person} ?", "is it a dog ?"]
    answers = ["Yes" if target == wanted else "No" for wanted in (11, 12)]
    turns = [{"question": question, "answer": answer} for question, answer in zip(questions, answers, strict=True)]
    return game(number, number, [], object_id=target, qas=turns)


def test_every_algorithm_learns_an_easy_game(tiny, tmp_path):
    numbers = {"train": range(120), "valid": range(120, 132), "test": range(132, 192)}
    corpus = write_corpus(tmp_path / "corpus", {split: list(map(easy_game, found)) for split, found in numbers.items()})
    with h5py.File(corpus / "features.h5", "w") as file:
        file.attrs.update({"format": 1, "source": "the person"})
        file["names"] = [f"COCO_val2014_{number:012}.jpg" for number in range(192)]
        file["features"] = np.eye(2, dtype=np.float32)[np.arange(192) % 2]
    changes = {"turns": 2, "questioner.image_dropout": 0.0, "pretraining.epochs": 24, "pretraining.guesser_every": 1}
    changes |= {"pretraining.batch_size": 32, "oracle.epochs": 30, "oracle.batch_size": 32}
    changes |= {"oracle.learning_rate": 0.01, "oracle.layers": [64], "pretraining.learning_rate": 0.01}
    # A narrower questioner often stalls with two of the objects confused.
    changes |= {"questioner.state": 32, "questioner.encoder": 32, "questioner.category_embedding": 16}
    for row in guesswhat.run(corpus, out=tmp_path / "run", preset=tiny, set=changes, seeds=1, **ON_CPU).rows:
        assert row.acc.mean > 0.9 and row.acc_shuffled.mean < 0.6 and row.acc_random == pytest.approx(1 / 3)
        assert row.groups["female"].gap.mean < 0.1


def test_the_demo_at_small_size(cli, tmp_path, monkeypatch):
    changes = {"oracle.epochs": 1, "pretraining.epochs": 1, "self_play.epochs": 1}
    monkeypatch.setattr(api, "simulate", partial(api.simulate, size=150, feature_width=16))
    monkeypatch.setattr(api, "run", partial(api.run, set=changes))
    assert "Table 1 (simulated)" in cli("demo", "--out", "demo").out
    rows = guesswhat.Table1.load(tmp_path / "demo" / "table.json").rows
    assert [row.algorithm for row in rows] == ["CL", "LEATHER", "DS", "TD"]
    assert "Example games" in (tmp_path / "demo" / "report.html").read_text()
