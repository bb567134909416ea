import json
import random

import numpy as np
import polars as pl
import pytest

from evenhand import EvenhandError, guesswhat
from evenhand.data.options import Grouping
from evenhand.guesswhat.simulator.players import Players
from evenhand.guesswhat.simulator.scenes import generated_scenes, read_scenes
from evenhand.guesswhat.simulator.vision import scene_features


@pytest.fixture(scope="module", params=["generated", "real"])
def scenes(request):
    if request.param == "generated":
        return generated_scenes(8000, random.Random(0))
    return read_scenes(request.getfixturevalue("real_data") / "guesswhat" / "scenes.jsonl.gz", random.Random(0))


def test_men_outnumber_women_and_objects_go_with_that(scenes):
    def ratio(category):
        having = [s.described_as for s in scenes if any(item.category == category for item in s.objects)]
        return having.count("male") / having.count("female")

    assert 1.7 < ratio("person") < 2.5
    assert ratio("handbag") < 1 and ratio("skateboard") > 8


def test_an_independent_linear_probe_reads_gender_with_75_to_85_percent(scenes):
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score

    described = [scene for scene in scenes if scene.described_as in ("male", "female")]
    features, labels = scene_features(described, 128, 0), np.array([scene.described_as for scene in described])
    train = np.array([scene.split == "train" for scene in described])
    probe = LogisticRegression(class_weight="balanced", max_iter=500).fit(features[train], labels[train])
    assert 0.75 <= balanced_accuracy_score(labels[~train], probe.predict(features[~train])) <= 0.85


def test_players_are_context_aware_and_play_like_people(scenes):
    chance = random.Random(0)
    games = [(scene, *Players(scene, chance).play(0)) for scene in scenes[:1500]]
    texts = pl.Series([" ".join(turn["question"] for turn in turns) for _, turns, _ in games])
    words = list(zip((scene.described_as for scene, *_ in games), Grouping().matcher.bits(texts).tolist(), strict=True))
    assert {pair for pair in words if pair[1]} == {("female", 1), ("male", 2)}
    assert ("female", 0) in words
    assert 4 <= np.mean([len(turns) for _, turns, _ in games]) <= 6
    assert 0.75 <= np.mean([status == "success" for *_, status in games]) <= 0.92


def test_a_coco_instances_file(tmp_path):
    boxes = [[0, 0, 50, 50]] * 3 + [[0, 0, 2, 2]]
    coco = {
        "images": [{"id": number, "width": 100, "height": 200} for number in range(20)],
        "annotations": [{"image_id": number, "category_id": 1, "bbox": box} for number in range(20) for box in boxes],
        "categories": [{"id": 1, "name": "person"}],
    }
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    found = read_scenes(tmp_path / "instances.json", random.Random(0))
    assert [item.bbox for item in found[0].objects] == [(0, 0, 0.5, 0.25)] * 3
    assert 40 <= guesswhat.simulate(tmp_path / "corpus", scenes=tmp_path / "instances.json").games <= 60


def test_the_same_seed_gives_the_same_files_and_none_is_overwritten(corpus, tmp_path):
    guesswhat.simulate(tmp_path, size=200, feature_width=16)
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in corpus.glob("*.gz"))
    with pytest.raises(EvenhandError, match="will not be overwritten"):
        guesswhat.simulate(tmp_path, size=20)
