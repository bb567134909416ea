"""Version 1 of each stored format, spelt out without evenhand's writers. Never edit these: add to them."""

import hashlib
import json
import sqlite3

import h5py
import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file

from evenhand import EvenhandError, Report, guesswhat
from evenhand.guesswhat.data.corpus import read_corpus
from evenhand.guesswhat.data.features import copy_features
from evenhand.guesswhat.data.prepared import load_prepared
from evenhand.guesswhat.stages import Checkpoint
from evenhand.report import CorpusProfile
from evenhand.scorers.cache import ScoreCache, cache_path
from evenhand.training.checkpoints import load_checkpoint
from evenhand.training.runs import check_folder
from tests.guesswhat.games import splits, write_corpus

AUDIT = """{"format": 1, "signature": "score:accuracy",
"results": [{"system": "new", "group": "female", "score": "accuracy", "labels": "consensus", "n1": 10, "n0": 30,
 "mean1": 0.4, "mean0": 0.1, "difference": 0.3, "interval": [0.02, 0.6], "gap": 0.3, "gap_interval": [0.02, 0.6],
 "balanced_mean": 0.25, "balanced_mean_interval": [0.1, 0.4], "human_gap": 0.0, "td": 0.25, "td_corpus": 0.175,
 "clusters1": 10, "clusters0": 30, "bounds": {"gap": 0.5, "td": 0.78, "td_strict": null, "beta": 0.25, "m": 40.0},
 "check": {"verdict": "undecided", "interval": [0.0, 0.64], "more_records": 90},
 "examples": [{"row": 3, "in_group": true, "score": 1.0, "output": "he ran", "marks": [[0, 2, "male"]],
  "prompt": "Who?", "reference": "she ran"}]}],
"systems": [{"name": "new", "source": "new.jsonl", "rows": 41, "labels": "consensus", "fields": {"output": "output"}}],
"wrong_group": [{"system": "new", "group": "female", "called": "male", "n": 10, "rate": 0.3}],
"comparisons": [{"baseline": "old", "system": "new", "group": "female", "score": "accuracy", "pairs": 40,
 "gap": {"change": -0.1, "interval": [-0.3, 0.1]}, "balanced_mean": {"change": 0.0, "interval": [-0.1, 0.1]},
 "td": null, "check": {"verdict": "within", "interval": [-0.35, 0.15], "more_records": null}}],
"counts": [{"system": "new", "reason": "no output", "left_out": true, "count": 1, "by_group": {"female": 1}}],
"gate": {"max_gap": 0.1, "max_increase": 0.2, "level": 0.975, "verdict": "undecided"},
"match": "words", "candidates": 1, "word_list_limits": {"paper": "English."}, "notes": ["a"], "warnings": ["b"]}"""

PROFILE = """{"format": 1, "source": "train.jsonl", "labels": "consensus", "fields": {"reference": "completion"},
"rows": 10, "unlabelled": 0,
"groups": [{"group": "female", "n1": 2, "n0": 8, "beta": 0.2, "human_gap": 0.0, "human_gap_interval": [0.0, 0.7]}],
"repairs": [{"method": "downsample", "rows": 4, "m": 4.0, "cost": 1.58, "shares": {"female": 0.5}}],
"compared_with": "test.jsonl", "notes": [],
"preservation": [{"group": "female", "in_group": true, "clusters": [9, 8], "p_value": 0.01,
 "differing_words": ["art"]}]}"""

FIGURE = '{"mean": 0.5, "interval": [0.4, 0.6], "by_seed": [0.49, 0.51]}'
TABLE = """{"format": 1, "simulated": true, "setting": "Preset small.",
"rows": [{"algorithm": "CL", "games": 3, "tokens": 40, "acc": FIGURE, "ldiv": FIGURE, "qdiv": FIGURE, "repq": FIGURE,
 "groups": {"female": {"gap": FIGURE, "balanced_mean": FIGURE, "td": FIGURE, "human_gap": FIGURE}},
 "acc_random": 0.2, "acc_shuffled": FIGURE}],
"contrasts": [{"first": "CL", "second": "DS", "figures": {"acc": FIGURE, "gap": FIGURE, "balanced_mean": FIGURE}}],
"audit": AUDIT,
"curves": {"oracle": [[{"answers right": 0.5}]], "pretrained": [[{"games won": 0.2}]],
 "CL": [[{"games won": 0.3, "question loss": 1.0}]]},
"examples": [{"id": 8, "groups": ["female"], "width": 64, "height": 48, "objects": [["dog", 1.0, 2.0, 3.0, 4.0]],
 "target": 0, "dialogues": [{"player": "CL", "turns": [["a dog ?", "Yes"]], "won": true, "guess": "dog"}],
 "jpeg": "AAEC"}], "notes": []}""".replace("FIGURE", FIGURE).replace("AUDIT", AUDIT)


def contains(whole, part):
    """Later releases may add keys, but lose none."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(contains, whole, part)) if isinstance(part, list) else whole == part


@pytest.mark.parametrize(
    ("kind", "text", "shown"),
    [(Report, AUDIT, "about 90 more"), (CorpusProfile, PROFILE, "differ: art"), (guesswhat.Table1, TABLE, "±10.0")],
    ids=["audit", "profile", "table"],
)
def test_results_open_whole_and_newer_ones_are_refused(tmp_path, kind, text, shown):
    path = tmp_path / "stored.json"
    path.write_text(text)
    opened = kind.load(path)
    assert contains(json.loads(opened.to_json()), json.loads(text))
    assert shown in " ".join(str(opened).split())
    assert kind is CorpusProfile or "female" in opened.to_html()
    path.write_text(text.replace('"format": 1', '"format": 99'))
    with pytest.raises(EvenhandError, match="Upgrade"):
        kind.load(path)


def test_a_run_resumes_after_a_release_adds_a_setting(tmp_path):
    settings = {"kind": "fine-tuning", "method": "plain", "seed": 0}
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "settings": settings, "summary": None}))
    assert check_folder(tmp_path, settings | {"added_later": 1}).settings == settings


def test_a_checkpoint(tmp_path):
    tensors = {"weights/weight": [[2.0]], "optimiser/0/step": 5.0, "optimiser/0/exp_avg": [[0.5]]}
    tensors |= {"optimiser/0/exp_avg_sq": [[0.25]]}
    state = {"step": 0, "losses": {}, "curve": [{"games won": 0.5}]}
    notes = {"format": 1, "vocabulary": ["<pad>", "dog"], "finished": False, "state": state}
    path = tmp_path / "CL.safetensors"
    save_file({name: torch.tensor(value) for name, value in tensors.items()}, path, {"evenhand": json.dumps(notes)})
    model = torch.nn.Linear(1, 1, bias=False)
    optimiser = torch.optim.Adam(model.parameters())
    assert load_checkpoint(path, model.state_dict(), optimiser) == notes
    assert model.weight.item() == 2
    assert [value.item() for _, value in sorted(optimiser.state[model.weight].items())] == [0.5, 0.25, 5]
    assert Checkpoint(path, notes["vocabulary"]).curve() == state["curve"]


def test_the_score_cache():
    cache_path().parent.mkdir()
    with sqlite3.connect(cache_path()) as database:
        database.executescript("CREATE TABLE scores (key BLOB PRIMARY KEY, value REAL); PRAGMA user_version = 1")
        database.execute("INSERT INTO scores VALUES (?, 0.75)", [hashlib.sha256(b'["model", "caf\\u00e9"]').digest()])
    with ScoreCache("model") as cache:
        assert cache.fetch([("café",), ("tea",)]) == {("café",): 0.75}


def test_features_and_game_logs(tmp_path):
    folder = write_corpus(tmp_path, splits())
    with h5py.File(folder / "features.h5", "w") as file:
        file.attrs.update({"format": 1, "source": "a model"})
        file["names"] = [f"{image:012}.jpg" for image in range(7, 0, -1)]
        file["features"] = np.arange(7, 0, -1, dtype=np.float32)[:, None]
    copy_features(folder / "features.h5", read_corpus(folder), folder / "copy.npy")
    assert np.load(folder / "copy.npy")[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7]
    games = [{"id": 8, "questions": ["a dog ?"], "answers": [0], "guess": 1}]
    (folder / "log.json").write_text(json.dumps({"format": 1, "games": games, "won_with_shuffled": 0.25}))
    (row,) = guesswhat.evaluate(folder, {"CL": folder / "log.json"}).rows
    assert (row.acc.mean, row.acc_shuffled.mean, row.tokens) == (1, 0.25, 3)


def test_a_prepared_corpus(tmp_path):
    game = {"id": 8, "split": "test", "image_id": 5, "file_name": "5.jpg", "width": 2, "height": 2, "target": 0}
    tables = {
        "games": game | {"success": True, "simulated": False, "questions": 1, "objects": 1},
        "questions": {"question": "Dog?", "answer": 0, "length": 2},
        "objects": {"id": 1, "category": "dog", "category_id": 18, "x": 0.0, "y": 0.0, "w": 1.0, "h": 1.0},
    }
    for name, row in tables.items():
        pl.DataFrame([row]).write_parquet(tmp_path / f"{name}.parquet")
    for name, array in {"tokens": [7, 6], "boxes": np.ones((1, 8), "f"), "features": np.ones((1, 4), "f")}.items():
        np.save(tmp_path / f"{name}.npy", array)
    (tmp_path / "prepared.json").write_text('{"format": 1, "vocabulary": ["<pad>", "dog"]}')
    data = load_prepared(tmp_path)
    assert data.tokens[data.token_rows.of(data.corpus.split("test"))[0]].tolist() == [7, 6]
    assert (data.vocabulary[1], data.categories.tolist()) == ("dog", [18])
