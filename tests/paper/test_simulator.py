import json
import random

import msgspec
import numpy as np
import polars as pl
import pytest

from evenhand import EvenhandError, guesswhat
from evenhand.data.options import Grouping
from evenhand.paper.guesswhat.profile import REAL
from evenhand.paper.guesswhat.simulator.players import Players
from evenhand.paper.guesswhat.simulator.scenes import generated_scenes, read_scenes, scene_features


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
    probe = LogisticRegression(C=16, class_weight="balanced", max_iter=500).fit(features[train], labels[train])
    assert 0.75 <= balanced_accuracy_score(labels[~train], probe.predict(features[~train])) <= 0.85


def test_captions_give_a_gender_more_often_the_larger_the_person(scenes):
    shown = sorted((scene for scene in scenes if scene.main_person), key=lambda scene: scene.prominence)
    described = [scene.described_as in ("male", "female") for scene in shown]
    assert [np.mean(third) for third in np.array_split(described, 3)] == pytest.approx([0.13, 0.41, 0.53], abs=0.06)


def test_players_are_context_aware_and_gender_those_who_are_large(scenes):
    chance = random.Random(0)
    games = [(scene, *Players(scene, chance).play(0)) for scene in scenes[:4000]]
    texts = pl.Series([" ".join(turn["question"] for turn in turns) for _, turns, _ in games])
    said = list(zip((scene for scene, *_ in games), Grouping().matcher.bits(texts).tolist(), strict=True))
    assert {(scene.described_as, bits) for scene, bits in said if bits} == {("female", 1), ("male", 2)}
    described = [(scene.prominence, bits > 0) for scene, bits in said if scene.described_as in ("female", "male")]
    assert np.mean([used for size, used in described if size > 0.5]) > 0.85
    assert np.mean([used for size, used in described if size < 0.2]) < 0.35
    assert 0.8 <= np.mean([status == "success" for *_, status in games]) <= 0.92


@pytest.mark.parametrize("source", ["generated", "real"])
def test_the_dialogues_are_like_real_ones(source, request, tmp_path):
    scenes = request.getfixturevalue("real_data") / "guesswhat" / "scenes.jsonl.gz" if source == "real" else None
    guesswhat.simulate(tmp_path, scenes=scenes, size=4000, feature_width=2)
    found, real = (msgspec.to_builtins(language) for language in (guesswhat.profile(tmp_path).language, REAL))
    assert found.pop("consensus") == pytest.approx(real.pop("consensus"), abs=0.015)
    assert found.pop("gendered_openers") == pytest.approx(real.pop("gendered_openers"), abs=0.012)
    assert found == pytest.approx(real, rel=0.25)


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


def test_the_same_seed_gives_the_same_files_and_none_is_overwritten(corpus, portraits, tmp_path):
    guesswhat.simulate(tmp_path, scenes=portraits, feature_width=16)
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in corpus.glob("*.gz"))
    with pytest.raises(EvenhandError, match="will not be overwritten"):
        guesswhat.simulate(tmp_path, size=20)
