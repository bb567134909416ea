import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from evenhand import EvenhandError, guesswhat
from evenhand.paper.guesswhat.corpus import read_corpus
from evenhand.paper.guesswhat.features import _pixels
from tests.paper.games import splits, write_corpus


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(1, 11):
        pixels = np.random.default_rng(number).integers(25 * number, size=(30, 40, 3), dtype=np.uint8)
        Image.fromarray(pixels).convert("L" if number == 2 else "RGB").save(tmp_path / "images" / f"{number:012}.jpg")
    return tmp_path / "images"


def stored(path):
    with h5py.File(path) as file:
        return dict(zip(file["names"].asstr()[:], file["features"][:], strict=True))


def test_a_zip_file_gives_the_same_features_as_a_folder(resnet, images, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", splits())
    with zipfile.ZipFile(corpus / "val2014.zip", "w") as archive:
        for path in images.iterdir():
            archive.write(path, f"val2014/COCO_val2014_{path.name}")
    from_zip = stored(guesswhat.extract_features(corpus, model=resnet))
    from_folder = stored(guesswhat.extract_features(corpus, images=images, out=tmp_path / "b.h5", model=resnet))
    assert len({tuple(row) for row in from_zip.values()}) == 7
    np.testing.assert_equal(from_zip, from_folder)


def test_a_missing_image_is_named_before_any_model_loads(images, tmp_path):
    (images / f"{6:012}.jpg").unlink()
    with pytest.raises(EvenhandError, match=r"COCO_val2014_000000000006.jpg \(game 9\)"):
        guesswhat.extract_features(write_corpus(tmp_path / "corpus", splits()), images=images, model="./nowhere")


def test_a_corrupt_image_is_named_and_the_rest_is_not_done_twice(resnet, images, tmp_path, monkeypatch):
    path = images / f"{10:012}.jpg"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    options = {"images": images, "out": tmp_path / "f.h5", "model": resnet, "batch_size": 1}
    with pytest.raises(EvenhandError, match=path.name):
        guesswhat.extract_features(**options)
    assert not (tmp_path / "f.h5").exists()
    path.write_bytes(whole)
    read = []
    monkeypatch.setattr(f"{_pixels.__module__}._pixels", lambda store, name: read.append(name) or _pixels(store, name))
    assert len(stored(guesswhat.extract_features(**options))) == 10
    assert len(read) == 2


@pytest.fixture(scope="module")
def real_features(real_data, hub_model, tmp_path_factory):
    """The 18 real games with features of real images.

    Only three of the games' own images are at hand. Each of the others gets another COCO image in its place.
    """
    folder = tmp_path_factory.mktemp("real")
    guesswhat.download(folder, source=real_data / "guesswhat" / "games")
    spare = {int(path.stem): path for path in sorted((real_data / "guesswhat" / "images").iterdir())}
    assert len(spare) == 27, "the real data lacks an image"
    for image_id, name in read_corpus(folder).games["image_id", "file_name"].rows():
        shutil.copyfile(spare.pop(image_id if image_id in spare else min(spare)), folder / name)
    guesswhat.extract_features(folder, model=hub_model("microsoft/resnet-50"))
    return folder


def test_real_features_let_the_models_own_classifier_see_the_skier(real_features):
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    features = stored(real_features / "features.h5")["COCO_train2014_000000547168.jpg"]
    assert features.shape == (2048,)
    assert model.config.id2label[int(model.classifier(torch.from_numpy(features)[None]).argmax())] == "ski"


def test_the_real_games_pass_through_every_stage(real_features, tiny, cli, tmp_path):
    command = ["guesswhat", "run", real_features, "--preset", tiny, "--seeds", 1, "--images", real_features]
    # No one in these few games is called "she", so DS has nothing to balance under the paper's groups.
    refused = cli(*command, "--out", "run")
    assert refused.status == 2 and "DS cannot run" in refused.err
    table = json.loads(cli(*command, "--out", "run", "--algorithm", "CL", "--json", "-").out)
    assert table["rows"][0]["groups"]["female"]["gap"]["mean"] is None
    (tmp_path / "own.toml").write_text('groups.people.terms = ["person"]\ngroups.rooms.terms = ["floor", "tree"]')
    table = json.loads(cli(*command, "--out", "all", "--words", "own.toml", "--json", "-").out)
    assert [(row["algorithm"], row["games"]) for row in table["rows"]] == [
        ("CL", 6),
        ("LEATHER", 6),
        ("DS", 6),
        ("TD", 6),
    ]
    assert table["rows"][2]["groups"]["people"]["gap"]["mean"] is not None
    assert not table["simulated"]
    assert "data:image/jpeg" in (tmp_path / "all" / "report.html").read_text()
