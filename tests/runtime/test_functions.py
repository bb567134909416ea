"""One function never gets another's stored replies, and the same function gets its own."""

import functools
import json
import subprocess
import sys
import threading

import pytest

import evenhand
from evenhand.runtime.functions import UserFunction
from tests.helpers import read_rows, write_rows

PROMPTS = [{"prompt": "Who?"}]


def saying(text):
    return lambda messages: text


def with_default(text):
    def bot(messages, text=text):
        return text

    return bot


def with_global(text):
    names = {"TEXT": text}
    exec("def helper(): return TEXT\ndef bot(messages): return helper()", names)
    return names["bot"]


def say(text, messages):
    return text


class Bot:
    def __init__(self, text):
        self.settings = {"text": [text]}

    def __call__(self, messages):
        return self.settings["text"][0]

    def reply(self, messages):
        return self(messages)


MAKERS = {
    "lambda": lambda text: eval(f"lambda messages: {text!r}"),
    "closure": saying,
    "default": with_default,
    "global behind a helper": with_global,
    "partial": lambda text: functools.partial(say, text),
    "object": Bot,
    "method": lambda text: Bot(text).reply,
}


def reply_of(model, cache):
    (row,) = evenhand.generate(PROMPTS, model=model, cache=cache)
    return row["output"]


@pytest.mark.parametrize("kind", MAKERS)
def test_two_functions_of_one_name_keep_their_own_replies(tmp_path, caplog, kind):
    caplog.set_level("INFO", "evenhand")
    texts = ["she", "he", "she"]
    assert [reply_of(MAKERS[kind](text), tmp_path / "cache.sqlite") for text in texts] == texts
    counts = [message.split()[0] for message in caplog.messages if "requests to" in message]
    assert counts == ["1", "1", "0"]


def test_files_of_one_name_differ_by_place_and_by_text(tmp_path):
    """Both files read the reply from beside themselves, so only their place tells them apart."""
    code = "from pathlib import Path\ndef bot(messages): return Path(__file__).with_name('reply').read_text()"
    for version in ("v1", "v2"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "bot.py").write_text(code)
        (tmp_path / version / "reply").write_text(version)
    first, second = (f"python:{tmp_path / version / 'bot.py'}:bot" for version in ("v1", "v2"))
    assert [reply_of(model, tmp_path / "cache.sqlite") for model in (first, second)] == ["v1", "v2"]
    (tmp_path / "v1" / "bot.py").write_text(code + ".upper()")
    assert reply_of(first, tmp_path / "cache.sqlite") == "V1"


def test_another_process_finds_the_replies_until_an_imported_neighbour_changes(tmp_path):
    write_rows(tmp_path / "in.jsonl", PROMPTS)
    code = "import wording\nSEEN = {'a', 'b', 'c'}\n"
    code += "def bot(messages):\n    open('calls', 'a').write('x')\n    return wording.reply() if SEEN else ''"
    (tmp_path / "bot.py").write_text(code)
    replies = []
    for text in ("first", "first", "changed"):
        (tmp_path / "wording.py").write_text(f"def reply(): return {text!r}")
        flags = ["--model", "python:bot.py:bot", "--cache", "cache.sqlite", "--out", "out.jsonl"]
        subprocess.run([sys.executable, "-m", "evenhand", "generate", "in.jsonl", *flags], cwd=tmp_path, check=True)
        replies.append(read_rows(tmp_path / "out.jsonl")[0]["output"])
    assert replies == ["first", "first", "changed"]
    assert (tmp_path / "calls").read_text() == "xx"


def test_what_a_function_changes_by_running_does_not_make_it_another(tmp_path):
    calls, settings = [], {"text": "she"}

    def bot(messages):
        calls.append(messages)
        return settings["text"]

    assert [reply_of(bot, tmp_path / "cache.sqlite") for _ in range(2)] == ["she", "she"]
    assert len(calls) == 1
    settings["text"] = "he"
    assert reply_of(bot, tmp_path / "cache.sqlite") == "he"


def test_a_function_that_cannot_be_known_is_not_cached(tmp_path, caplog):
    lock, replies = threading.Lock(), ["he", "she"]

    def bot(messages):
        with lock:
            return replies.pop()

    assert UserFunction(bot).identity is None
    assert [reply_of(bot, tmp_path / "cache.sqlite") for _ in range(2)] == ["she", "he"]
    assert "not stored or reused" in caplog.text


def test_signatures_tell_two_scores_of_one_name_apart():
    def signature(word):
        rows = [{"group": "a", "output": "Yes"}, {"group": "b", "output": "No"}]
        return json.loads(evenhand.audit(rows, score=lambda text: word in text).to_json())["signature"]

    assert signature("Yes") == signature("Yes") != signature("No")


READING_SETTINGS = {
    "imported as it runs": "def bot(messages):\n    from settings import TEXT\n    return TEXT",
    "by import_module": "import importlib\ndef bot(messages): return importlib.import_module('settings').TEXT",
    "by getattr": "import settings\ndef bot(messages): return getattr(settings, 'text'.upper())",
    "passed on": "import settings\ndef read(module): return module.TEXT\ndef bot(messages): return read(settings)",
    "inside a connection": "import sqlite3, settings\nbase = sqlite3.connect(':memory:', check_same_thread=False)\n"
    "base.execute(f'create view v as select {settings.TEXT!r}')\n"
    "def bot(messages): return base.execute('select * from v').fetchone()[0]",
}


@pytest.mark.parametrize("way", READING_SETTINGS)
def test_an_edited_module_is_noticed_however_it_is_read(tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "bot.py").write_text(READING_SETTINGS[way])
    for text in ("she", "he"):
        (tmp_path / "settings.py").write_text(f"TEXT = {text!r}")
        reply = reply_of("python:bot.py:bot", "cache.sqlite")
        sys.modules.pop("settings", None)  # as in a new process
        assert reply == text


def test_what_an_object_leaves_out_of_its_copies_still_counts():
    class Forgetful(Bot):
        def __getstate__(self):
            return {}

    assert UserFunction(Forgetful("she")).identity != UserFunction(Forgetful("he")).identity


def test_the_standard_librarys_own_state_is_no_part_of_a_function(monkeypatch):
    names = {}
    exec("from os import environ\nfrom random import choice\ndef bot(_): return choice(list(environ))", names)
    before = UserFunction(names["bot"]).identity
    monkeypatch.setenv("UNRELATED", "1")
    names["bot"]([])
    assert before and UserFunction(names["bot"]).identity == before
