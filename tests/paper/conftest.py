import pytest

from evenhand.paper.guesswhat.prepared import load_prepared, prepare


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    prepare(corpus, corpus / "features.h5", folder, 3)
    return load_prepared(folder)
