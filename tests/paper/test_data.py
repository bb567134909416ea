import json

import h5py
import numpy as np
import pytest
import torch

from evenhand import EvenhandError, guesswhat
from evenhand.data.options import Grouping
from evenhand.paper.guesswhat.batches import dialogues_of
from evenhand.paper.guesswhat.corpus import SPECIAL, read_corpus, words_of
from evenhand.paper.guesswhat.features import find_features
from evenhand.paper.guesswhat.prepared import load_prepared, prepare
from tests.paper.games import game, second_layout, splits, write_corpus


def write_authors_features(folder, images=None):
    """Each image's features are its id, stored in another order than the corpus has."""
    images = images or {"train": [3, 1, 2], "val": [4], "test": [7, 6, 5]}
    with h5py.File(folder / "ResNet_avg_image_features.h5", "w") as file:
        for split, ids in images.items():
            file[f"{split}_img_features"] = np.repeat(np.float32(ids)[:, None], 2048, axis=1)
    index = {f"{s}2id": {f"COCO_val2014_{i:012}.jpg": row for row, i in enumerate(ids)} for s, ids in images.items()}
    (folder / "ResNet_avg_image_features2id.json").write_text(json.dumps(index))
    return find_features(folder, None)


@pytest.fixture
def prepared(tmp_path):
    folder = write_corpus(tmp_path / "corpus", splits())
    prepare(folder, write_authors_features(folder), tmp_path / "prepared", 2)
    return load_prepared(tmp_path / "prepared")


def test_both_layouts_read_alike_gzipped_or_not(tmp_path):
    first = read_corpus(write_corpus(tmp_path / "a", splits()))
    other = {split: [second_layout(one) for one in games] for split, games in splits().items()}
    second = read_corpus(write_corpus(tmp_path / "b", other, packed=False))
    assert len(first.games) == 10
    assert all(getattr(first, name).equals(getattr(second, name)) for name in ("games", "questions", "objects"))


def test_consensus_is_by_image_and_ignores_games_with_no_questions(prepared):
    labels = prepared.corpus.consensus(Grouping().matcher).astype(int).tolist()
    assert labels[:6] == [[1, 0], [1, 0], [1, 0], [0, 0], [0, 0], [0, 1]]


def test_the_vocabulary_comes_from_training_alone(prepared):
    assert prepared.vocabulary == [*SPECIAL, "is", "it", "a", "dog"]


def test_dialogues_as_tokens(prepared):
    batch = dialogues_of(prepared, np.array([1, 0]), torch.device("cpu"))
    assert [words_of(row, prepared.vocabulary) for row in batch.history] == [
        "<start> is <unk> <unk> it ? <no>",
        "<start> is it <unk> <unk> ? <no> is it a dog ? <yes>",
    ]
    assert (batch.asker.tolist(), batch.asked_after.tolist()) == ([0, 1, 1], [0, 0, 6])
    assert batch.scenes.categories[batch.scenes.target_rows].tolist() == [18, 18]


def test_boxes_by_hand(prepared):
    assert prepared.boxes[:2].tolist() == [[-1, -1, -0.5, 1, -0.75, 0, 0.5, 2], [0, -0.5, 1, 0.5, 0.5, 0, 1, 1]]


def test_the_authors_features_reach_their_images_memory_mapped(prepared):
    assert prepared.features[prepared.corpus.image, 0].tolist() == prepared.corpus.games["image_id"].to_list()
    assert isinstance(prepared.features.base, np.memmap)


def test_profile(tmp_path, cli):
    folder = write_corpus(tmp_path / "corpus", splits())
    found = guesswhat.profile(folder)
    train = found.splits["train"]
    assert (train.images, train.groups, train.ratio) == (3, {"female": 3, "male": 1}, 3)
    assert train.kept_by_downsampling == pytest.approx(2 / 6)
    assert found.questions_per_game == {0: 1, 1: 8, 2: 1}
    assert "Kept by DS" in cli("guesswhat", "profile", folder, "--html", "profile.html").out
    assert (tmp_path / "profile.html").read_text().count("<img") == 4


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (game(99, 9, [], object_id=5), "line 2, game 99: its target 5 is not among its objects"),
        (
            game(99, 9, [], qas=[{"question": "a?", "answer": "Maybe"}]),
            "game 99: the question 'a.' has the answer 'Maybe'",
        ),
        (game(99, 9, [], objects=[{"id": 12}]), "game 99: Object missing required field `category`"),
        (game(99, 9, [None]), "game 99: turn 1 has no question"),
        (game(1, 9, []), "game 1: guesswhat.train.jsonl.gz already has that id"),
    ],
)
def test_a_bad_game_is_named_with_its_file(tmp_path, bad, message):
    games = splits()
    games["valid"].append(bad)
    with pytest.raises(EvenhandError, match=rf"guesswhat.valid.jsonl.gz, .*{message}"):
        read_corpus(write_corpus(tmp_path, games))


def test_a_cut_off_archive(tmp_path):
    path = write_corpus(tmp_path, splits()) / "guesswhat.test.jsonl.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(EvenhandError, match=r"test.jsonl.gz: the archive is cut off"):
        read_corpus(tmp_path)


def test_missing_features_stop_a_run_and_a_repaired_one_can_use_the_same_folder(tmp_path, tiny):
    folder = write_corpus(tmp_path / "corpus", splits())
    write_authors_features(folder, {"train": [1, 2, 3], "val": [4], "test": [5, 7]})
    with pytest.raises(EvenhandError, match=r"no features for the image COCO_val2014_000000000006.jpg of game 9"):
        guesswhat.run(folder, out=tmp_path / "run", preset=tiny)
    write_authors_features(folder)
    assert guesswhat.run(folder, out=tmp_path / "run", preset=tiny, seeds=1, algorithm="DS").rows[0].games == 3


def test_zero_features_are_refused(tmp_path):
    folder = write_corpus(tmp_path, splits())
    path = write_authors_features(folder)
    with h5py.File(path, "r+") as file:
        file["val_img_features"][0] = 0
    with pytest.raises(EvenhandError, match="game 7 in the valid file are all zero"):
        prepare(folder, path, tmp_path / "prepared", 1)
