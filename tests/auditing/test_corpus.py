import json
import random

import pytest

import evenhand
from tests.helpers import read_rows, write_rows

ROWS = [{"id": i, "prompt": "who", "completion": text} for i, text in enumerate(["she"] * 2 + ["he"] * 6 + ["it"] * 2)]


def test_balance_and_costs_by_hand():
    profile = evenhand.profile_corpus(ROWS)
    assert [(g.group, g.n1, g.beta, g.human_gap) for g in profile.groups] == [
        ("female", 2, 0.2, 0),
        ("male", 6, 0.4, 0),
    ]
    down = profile.repairs[2]
    assert (down.method, down.rows, down.shares) == ("downsample", 4, {"female": 0.5, "male": 0.5})
    assert down.cost == pytest.approx((10 / 4) ** 0.5)


def test_the_humans_own_gap():
    rows = [{"group": g, "completion": text} for g, text in [("f", "she"), ("f", "they"), ("m", "he"), ("m", "he")]]
    assert evenhand.profile_corpus(rows).groups[0].human_gap == 0.5


def test_values_that_are_not_balanced_are_named():
    rows = [{"group": group, "completion": "Hi"} for group in ("female", "male", "none")]
    assert "none count only among the rest" in " ".join(str(evenhand.profile_corpus(rows)).split())


def test_copies_keep_rows_whole(cli, tmp_path):
    data = write_rows(tmp_path / "train.jsonl", ROWS)
    finished = cli("corpus", data, "--balanced", "b.jsonl", "--weighted", "w.jsonl", "--json", "-")
    assert json.loads(finished.out)["rows"] == 10
    balanced, weighted = read_rows(tmp_path / "b.jsonl"), read_rows(tmp_path / "w.jsonl")
    assert [row["completion"] for row in balanced] == ["she", "she", "he", "he"]
    assert all(row in ROWS for row in balanced)
    assert weighted[0] == ROWS[0] | {"weight": pytest.approx((0.5 / 0.2 + 0.5 / 0.4) / 2)}
    assert sum(row["weight"] for row in weighted) == pytest.approx(10)
    assert "already has a field 'weight'" in cli("corpus", "w.jsonl", "--weighted", "again.jsonl").err
    assert "male outnumbers female 3.0 to 1" in cli("corpus", data).out


def sample(seed, female_topics, women=60, repeats=1):
    chance = random.Random(seed)
    topics = {"she": female_topics, "he": ["music", "sport", "science"]}
    rows = [
        {"prompt": f"about {chance.choice(topics[word])}", "completion": word, "cluster": index}
        for index, word in enumerate(["she"] * women + ["he"] * 60)
    ]
    return rows * repeats


def differing(first, second):
    tests = evenhand.profile_corpus(first, compare=second).preservation
    return {(test.group, test.in_group): test.differing_words[0] for test in tests if test.p_value < 0.05}


def test_a_shift_in_one_sides_contexts_is_found_there():
    found = differing(sample(0, ["music", "sport"]), sample(1, ["cooking", "cooking", "music", "sport"]))
    assert found == {("female", True): "cooking", ("male", False): "cooking"}


def test_neither_other_shares_nor_repeated_rows_break_preservation():
    assert differing(sample(0, ["music", "art"], repeats=20), sample(1, ["music", "art"], women=20)) == {}
