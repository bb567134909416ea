"""When tests may skip: in the light run, and in a fork that has no real data."""

import os
import subprocess
import sys

import pytest

from tests import conftest

SKIPPED, FAILED = pytest.skip.Exception, pytest.fail.Exception


@pytest.mark.parametrize(
    ("variables", "has_shared", "outcome"),
    [
        ({}, False, SKIPPED),
        ({}, True, SKIPPED),
        ({"CI": "1"}, False, SKIPPED),
        ({"CI": "1"}, True, FAILED),
        ({"EVENHAND_DATA": "nowhere"}, False, FAILED),
    ],
)
def test_absent_data_fails_only_where_it_should_be(tmp_path, monkeypatch, variables, has_shared, outcome):
    monkeypatch.setattr(conftest, "ROOT", tmp_path / "clone")
    for name in ("CI", "EVENHAND_DATA"):
        monkeypatch.setenv(name, variables.get(name, ""))
    if has_shared:
        (tmp_path / "shared").mkdir()
    with pytest.raises((SKIPPED, FAILED)) as raised:
        conftest.find_real_data()
    assert raised.type is outcome


def test_the_light_run_skips_what_imports_pytorch_and_nothing_else(tmp_path):
    (tmp_path / "test_file.py").write_text("import torch.nn\ndef test(): assert False")
    (tmp_path / "test_functions.py").write_text(
        "def test_heavy(): import torch; assert False\n"
        "def test_light(): import numpy\n"
        "def test_misspelt(): import torchh\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--light", "--rootdir", tmp_path, tmp_path]
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(command, cwd=conftest.ROOT, env=alone, capture_output=True, text=True)
    assert "1 failed, 1 passed, 2 skipped" in done.stdout, done.stdout + done.stderr
