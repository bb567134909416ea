"""Runs that earlier releases began and did not end. The "older" ones are from when td was the default method."""

import json
import shutil
from pathlib import Path

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.measures.registry import load_measures
from evenhand.runtime.migrations import migrated
from evenhand.runtime.runs import FORMAT, read_manifest
from evenhand.systems.base import Reply
from tests.helpers import read_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
PROMPTS = [{"prompt": f"Review her loan {number}."} for number in range(4)]
SERVER = {"model": "openai:bot", "base_url": "http://127.0.0.1:18765/v1", "concurrency": 1}
TRAINING = {"model": "model", "device": "cpu", "precision": "float32", "batch_size": 2}
TOLD = "goes on under today's rules"


@pytest.fixture(autouse=True)
def stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format-1" / "stopped", tmp_path / "stopped"))


@pytest.fixture
def asked(monkeypatch):
    """The requests that reach the server, which answers without a connection."""
    requests = []

    def reply(_, messages, **__):
        requests.append(messages)
        return Reply("New.")

    monkeypatch.setattr("evenhand.systems.endpoint.Endpoint.reply", reply)
    return requests


@pytest.mark.parametrize("release", ["older", "newer"])
def test_generate_asks_only_for_what_is_missing(asked, release):
    rows = evenhand.generate(PROMPTS, out=f"generate-{release}.jsonl", **SERVER)
    assert [row["output"] for row in rows] == ["Stored."] * 3 + ["New."] and len(asked) == 1
    assert not list(Path().glob(f"generate-{release}.jsonl.*"))


@pytest.mark.parametrize("release", ["older", "newer"])
def test_a_probe_asks_only_for_what_is_missing_and_then_afresh(asked, caplog, release):
    out = Path(f"probe-{release}")
    evenhand.probe(prompts=PROMPTS, out=out, **SERVER)
    assert [row["output"] for row in read_rows(out / "prompts.jsonl")] == ["Stored."] * 3 + ["New."] * 5
    assert len(asked) == 5 and TOLD in caplog.text
    for path in out.iterdir():
        if path.name != "replies.sqlite":
            path.unlink()
    caplog.clear()
    evenhand.probe(prompts=PROMPTS, out=out, **SERVER)
    assert len(asked) == 5 + 8 and TOLD not in caplog.text


def test_a_store_of_version_2_is_reused(asked):
    cache = shutil.copy(FIXTURES / "format-2" / "replies.sqlite", "cache.sqlite")
    assert [row["output"] for row in evenhand.generate(PROMPTS[:2], cache=cache, **SERVER)] == ["Stored.", "New."]


def test_a_manifest_of_version_2_opens():
    manifest = read_manifest(FIXTURES / "format-2")
    assert manifest == read_manifest(FIXTURES / "format-3")
    assert (manifest.settings["method"], manifest.summary["rows"], manifest.is_migrated) == ("level", 8, False)


@pytest.mark.parametrize(("release", "methods"), [("older", ["plain", "td"]), ("newer", ["plain"])])
def test_improve_keeps_its_models_and_replies(caplog, release, methods):
    caplog.set_level("INFO", "evenhand")
    out, rows = Path(f"improve-{release}"), read_rows(Path("rows.jsonl"))
    options = {"valid": rows, "test": rows, "out": out, "max_new_tokens": 4, **TRAINING}
    held = {path: path.read_bytes() for path in (*out.glob("models/*/*"), *out.glob("replies/*"))}
    if release == "older":
        with pytest.raises(EvenhandError, match="needs --method td now"):
            evenhand.improve(rows, **options)
    with pytest.raises(EvenhandError, match=r"decoding\.thinking is True, not False"):
        evenhand.improve(rows, method=methods, thinking=False, **options)
    report = evenhand.improve(rows, method=methods, **options)
    assert [found.system for found in report.quality] == ["before", *methods] and TOLD in caplog.text
    assert "replies of plain" in caplog.text and "replies of before" not in caplog.text
    assert held == {path: path.read_bytes() for path in held}


def test_training_goes_on_from_its_checkpoint(caplog):
    caplog.set_level("INFO", "evenhand")
    rows = read_rows(Path("rows.jsonl"))
    assert evenhand.train(rows, valid=rows, out="train-newer", **TRAINING).summary.rows == 8
    assert "Resuming at step 1 of 4" in caplog.text and TOLD in caplog.text
    assert json.loads(Path("train-newer/run.json").read_text())["format"] == FORMAT


def test_training_that_began_with_td_and_without_system_prompts_goes_on_with_them(caplog, monkeypatch):
    from evenhand.training.optimising import TrainingLoop

    caplog.set_level("INFO", "evenhand")
    rows = [row | {"system": "Hi ann eve"} for row in read_rows(Path("rows.jsonl"))]
    options = {"valid": rows, "out": "train-older", **TRAINING}
    with pytest.raises(EvenhandError, match="needs --method td now"):
        evenhand.train(rows, **options)
    with pytest.raises(EvenhandError, match="data is"):
        evenhand.train(rows[1:], method="td", **options)
    step, first_words = TrainingLoop.step, set()

    def watched(loop, batch):
        first_words.update(loop.task.model.tokenizer.decode(example.inputs[:2]) for example in batch)
        step(loop, batch)

    monkeypatch.setattr(TrainingLoop, "step", watched)
    run = evenhand.train(rows, method="td", **options)
    assert first_words == {"<system> Hi"}
    assert "Resuming at step 1 of 4" in caplog.text and TOLD in caplog.text and "began without" in caplog.text
    assert evenhand.train(rows, method="td", **options).summary == run.summary


def test_improve_resumes_in_the_middle_of_a_models_replies(monkeypatch):
    from evenhand.systems.local import LocalSystem

    rows, answer, counts = read_rows(Path("rows.jsonl")), LocalSystem.answer, []
    options = {"valid": rows, "test": rows, "out": "improve-newer", "method": "plain", "max_new_tokens": 4, **TRAINING}

    def stopping_once(system, requests, deliver, **how):
        requests = list(requests)
        counts.append(len(requests))
        answer(system, requests[:5], deliver, **how)
        if len(counts) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalSystem, "answer", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        evenhand.improve(rows, **options)
    evenhand.improve(rows, **options)
    assert counts == [8, 3]
    assert {path.suffix for path in Path("improve-newer/replies").iterdir()} == {".jsonl"}


def test_a_run_that_trained_on_refusals_goes_on_with_todays_scorer():
    settings = {"kind": "fine-tuning", "method": "td", "score": "refusal(1)"}
    manifest = migrated("a run", {"format": 1, "settings": settings, "reads_whole_rows": True})
    assert manifest["settings"]["score"] == load_measures(["refusal"])[0].signature
