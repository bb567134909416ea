import subprocess
import sys

import pytest

from evenhand.auditing import run
from evenhand.runtime import process
from evenhand.runtime.files import atomic
from tests.helpers import write_rows

ROWS = [{"prompt": "Who?", "completion": word, "output": "he"} for word in ("she", "he")]


@pytest.fixture
def data(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing.jsonl"], "missing.jsonl: no such file"),
        (["--output-field", "outptu"], "no field 'outptu' (--output-field). Did you mean 'output'?"),
        (["--match", "exact"], "Choose from: words, paper"),
        (["--words", "gendr"], "no word lists named 'gendr'"),
        (["--html", "rows.jsonl"], "already an input"),
        (["--html", "rows.jsonl/report.html"], "Cannot write"),
        (["--json", "-", "--markdown", "-"], "Only one output"),
        (["--rows", "rows.doc"], "End its name in"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(cli, data, options, message):
    before = data.read_bytes()
    finished = cli("audit", data, *options)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert message in finished.err
    assert data.read_bytes() == before


def test_a_crash_cannot_pass_for_over_the_limit(cli, data, monkeypatch):
    monkeypatch.delenv("EVENHAND_DEBUG", raising=False)
    monkeypatch.setattr(run, "run_audit", lambda *_: 1 / 0)
    finished = cli("audit", data)
    assert finished.status == 2
    assert "ZeroDivisionError" in finished.err and "Traceback" not in finished.err


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train rows.jsonl --valid rows.jsonl --model x --out run", "models"),
        ("generate rows.jsonl --model x --out out.jsonl --output-field new", "models"),
        ("generate rows.jsonl --model openai:x --out out.jsonl --output-field new", "endpoints"),
        ("rate serve --study study.sqlite", "rating"),
        ("audit rows.jsonl --ray local", "ray"),
        ("audit rows.jsonl --score toxicity", "models"),
        ("demo", "guesswhat"),
    ],
)
def test_a_missing_extra_gives_the_install_command(cli, data, monkeypatch, command, extra):
    monkeypatch.setattr(process, "find_spec", lambda name: None)
    finished = cli(*command.split())
    assert finished.status == 2
    assert f"-m pip install 'evenhand[{extra}]'" in " ".join(finished.err.split())


def test_the_base_commands_load_no_extra(data, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "matplotlib", "h5py", "PIL", "scipy", "pandas", "pyarrow"]))
import evenhand, evenhand.cli, evenhand.guesswhat
assert callable(evenhand.train)
evenhand.audit({str(data)!r}, score=["accuracy", "sentiment", "chrf"]).save(html="a.html", rows="a.xlsx")
print(evenhand.profile_corpus("a.xlsx", group_field="row"))
"""
    finished = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "Balance" in finished.stdout, finished.stderr


def test_a_failed_write_leaves_the_old_file_and_nothing_else(data):
    before = data.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic(data) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert data.read_bytes() == before
    assert list(data.parent.iterdir()) == [data]
