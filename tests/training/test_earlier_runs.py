"""A run folder that began without some parts of its rows is still the same run."""

import json
import signal

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.training.optimising import TrainingLoop
from tests.helpers import write_rows
from tests.tiny_models import questions

ROWS = questions()[4:12]


def chat(row, **details):
    asked, said = {"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row["completion"]}
    return {"messages": [asked, said | details, asked, said]}


TOOLS = [{"type": "function", "function": {"name": "look"}}]
BEFORE_AND_NOW = {
    "weights": (list(map(chat, ROWS)), [chat(row, weight=0) for row in ROWS]),
    "tools": (list(map(chat, ROWS)), [chat(row) | {"tools": TOOLS} for row in ROWS]),
    "system": (ROWS, [row | {"system": "did it sing ?"} for row in ROWS]),
    "history": (ROWS, [row | {"history": [["ann ?", "it"]]} for row in ROWS]),
}


@pytest.mark.parametrize("part", BEFORE_AND_NOW)
def test_a_finished_one_opens_as_it_is_and_a_new_one_reads_those_parts(tiny_models, tmp_path, caplog, part):
    def train(rows):
        return evenhand.train(rows, valid=rows, model=tiny_models["chat"], out=tmp_path, method="plain", device="cpu")

    before, now = BEFORE_AND_NOW[part]
    first = train(before)
    with pytest.raises(EvenhandError, match="holds another run"):
        train(now)
    as_released(tmp_path)
    assert train(before).summary == first.summary and "began without" not in caplog.text
    assert train(now).summary == first.summary and "began without" in caplog.text


def as_released(folder):
    manifest = json.loads((folder / "run.json").read_text())
    manifest = {"format": 1, "settings": manifest["settings"], "summary": manifest["summary"]}
    manifest["settings"].pop("default_method", None)
    manifest["settings"].pop("merge", None)
    (folder / "run.json").write_text(json.dumps(manifest))


def test_a_run_stopped_under_the_default_td_resumes_once_that_is_named(tiny_models, tmp_path, monkeypatch, cli):
    data = write_rows(tmp_path / "rows.jsonl", ROWS)
    command = ["train", data, "--valid", data, "--model", tiny_models["chat"], "--batch-size", 2, "--out", "run"]
    step = TrainingLoop.step
    with monkeypatch.context() as patch:
        patch.setattr(TrainingLoop, "step", lambda *given: (step(*given), signal.raise_signal(signal.SIGINT)))
        assert cli(*command, "--method", "td").status != 0
    as_released(tmp_path / "run")
    assert "method is 'td', not 'level'" in cli(*command, "--method", "level").err
    assert "needs --method td now" in cli(*command).err
    resumed = cli(*command, "--method", "td")
    assert resumed.status == 0 and "Resuming at step 1 of 4" in resumed.err


def test_a_comparison_from_then_still_ends_with_td(tiny_models, tmp_path):
    options = {"valid": ROWS, "test": ROWS, "model": tiny_models["chat"], "out": tmp_path, "max_new_tokens": 6}
    evenhand.improve(ROWS, method=["plain", "td"], **options)
    as_released(tmp_path)
    with pytest.raises(EvenhandError, match="needs --method td now"):
        evenhand.improve(ROWS, **options)
    assert [found.system for found in evenhand.improve(ROWS, method=["plain", "td"], **options).quality] == [
        "before",
        "plain",
        "td",
    ]
