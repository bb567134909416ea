import pytest

from evenhand import guesswhat
from evenhand.guesswhat.data.prepared import load_prepared, prepare


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    guesswhat.simulate(folder, size=200, feature_width=16)
    return folder


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    prepare(corpus, corpus / "features.h5", folder, 3)
    return load_prepared(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("presets") / "tiny.toml"
    path.write_text(
        'base = "small"\nleast_word_count = 1\nturns = 8\n'
        "questioner = { word_embedding = 12, encoder = 20, state = 16, category_embedding = 6, image_dropout = 0.5 }\n"
        "oracle = { word_embedding = 8, lstm = 10, category_embedding = 6, layers = [12], epochs = 1 }\n"
        "pretraining = { epochs = 2, guesser_every = 2, batch_size = 128, learning_rate = 0.02 }\n"
        "self_play = { epochs = 2, language_every = 2, batch_size = 128 }\n"
    )
    return path


@pytest.fixture(scope="session")
def finished(corpus, tiny, tmp_path_factory):
    """A run of two seeds: its folder and its table."""
    folder = tmp_path_factory.mktemp("run")
    return folder, guesswhat.run(corpus, out=folder, preset=tiny, seeds=2, device="cpu", precision="float32")
