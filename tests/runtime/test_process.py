"""Importing or calling the library leaves the caller's process as it was."""

import ctypes
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import evenhand
from evenhand.runtime import process
from tests.tiny_models import questions

SCRIPT = """
import csv, json, logging, os, random, sys, warnings
import numpy, polars  # what other libraries do as they load is not ours to prevent

def state():
    log = logging.getLogger("evenhand")
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "csv": csv.field_size_limit(),
        "random": [random.getstate(), numpy.random.get_state()[1].tolist()],
        "logging": [log.level, len(log.handlers), len(logging.root.handlers)],
    }

before = state()
import evenhand
report = evenhand.audit("long.csv", score="python:scores:length")
evenhand.generate([{"prompt": "Who?"}], model="python:scores:bot", out="out.jsonl")
evenhand.probe(model="python:scores:bot")
print(json.dumps([report.results[0].mean1, [name for name, value in state().items() if value != before[name]]]))
"""


def test_auditing_generating_and_probing_change_nothing(tmp_path):
    (tmp_path / "long.csv").write_text(f'group,output\na,"{"x" * 200_000}"\nb,No\n')  # over the csv module's limit
    (tmp_path / "scores.py").write_text(
        "def length(text):\n    import neighbour\n    return len(text) / neighbour.MOST\n"
        "def bot(messages): return 'He did.'"
    )
    (tmp_path / "neighbour.py").write_text("MOST = 400_000")
    # -P keeps the working folder off sys.path, as for any script that lives elsewhere.
    output = subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], cwd=tmp_path)
    assert json.loads(output) == [0.5, []]


def test_training_leaves_the_allocator_and_the_random_state(tiny_models, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(ctypes, "CDLL", lambda name, *_, real=ctypes.CDLL, **__: opened.append(name) or real(name))
    before = torch.get_rng_state()
    evenhand.train(questions(), valid=questions(), model=tiny_models["chat"], out=tmp_path / "run", method="plain")
    assert None not in opened  # the C library itself
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc's allocator is tuned")
def test_the_command_line_may_tune_the_allocator(monkeypatch):
    settings = []

    class Library:
        def mallopt(self, *setting):
            settings.append(setting)

    monkeypatch.setattr(ctypes, "CDLL", lambda name: Library())
    with process.own_process():
        process.keep_freed_memory()
    assert len(settings) == 2


def test_temporary_settings_are_put_back_after_an_error(monkeypatch):
    monkeypatch.setenv("EVENHAND_KEPT", "mine")
    before, library = dict(os.environ), SimpleNamespace(reports=True)
    with (
        pytest.raises(KeyError),
        process.environment(EVENHAND_KEPT="ours", EVENHAND_NEW="1"),
        process.library_setting(library, "reports", False),
    ):
        assert (os.environ["EVENHAND_KEPT"], os.environ["EVENHAND_NEW"], library.reports) == ("ours", "1", False)
        os.environ["EVENHAND_SET_BY_A_LIBRARY"] = "1"
        raise KeyError
    assert dict(os.environ) == before and library.reports
