"""The tool that shows what a change to evenhand has moved."""

import json
import sys

import pytest

from benchmarks import snapshot


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["snapshot", *arguments])
        try:
            snapshot.main()
        except SystemExit as stop:
            return stop.code, capsys.readouterr().out.splitlines()
        return 0, capsys.readouterr().out.splitlines()

    return run


def write_case(folder, verdict, **result):
    folder.mkdir()
    (folder / "case.json").write_text(json.dumps({"verdict": verdict, "result": result}))


def test_two_snapshots_of_the_same_code_agree(run, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_DATA", str(tmp_path))
    for folder in ("old", "new"):
        assert run("save", folder, "--only", "probe-says-he|repair-rows-heeds|audit-letters$")[0] == 0
    assert run("compare", "old", "new") == (0, ["0 changes in the 3 cases that both have."])
    saved = {path.stem: json.loads(path.read_text()) for path in (tmp_path / "old").iterdir()}
    assert saved["probe-says-he"]["verdict"] == "over" and saved["probe-says-he"]["pronouns"]["checks"]
    assert saved["repair-rows-heeds"]["result"]["outcome"] == "repaired"
    assert "clg_letters-eval.csv" in saved["audit-letters"]["error"]


def test_rows_are_matched_across_a_change_of_format(run, tmp_path):
    write_case(
        tmp_path / "old",
        "within",
        checks=[{"group": "a", "gap": 0.3, "verdict": "within"}, {"group": "b", "gap": 0.2, "interval": [0.1, 0.3]}],
        contrasts=[{"group": "c", "gap": 0.1}],
    )
    rows = [{"group": "b", "gap": 0.2 + 1e-13, "interval": [0.1, 0.5]}, {"group": "a", "gap": 0.4, "verdict": "over"}]
    write_case(tmp_path / "new", "over", comparisons=[row | {"part": "all"} for row in rows])
    renames = ["--rename", "checks=comparisons", "--rename", "contrasts=comparisons"]
    assert run("compare", "old", "new", *renames) == (
        1,
        [
            "Verdicts of cases: 1",
            "  case: verdict: within → over",
            "Verdicts of rows: 1",
            "  result.comparisons.verdict: 1. case [group=a]: within → over",
            "Numbers: 2",
            "  result.comparisons.gap: 1, by up to 0.1. case [group=a]: 0.3 → 0.4",
            "  result.comparisons.interval: 1, by up to 0.2. case [group=b]: [0.1, 0.3] → [0.1, 0.5]",
            "Rows that only one has: 1",
            "  result.comparisons (only old): 1. case: group=c",
            "Rows in another order: 1",
            "  result.comparisons: 1. case: [group=b] is now before [group=a]",
            "Keys that only one has: 2",
            "  result.comparisons.part (only new): 2. case [group=a]: all",
            "8 changes in the 1 cases that both have.",
        ],
    )
    _, details = run("compare", "old", "new", *renames, "--details")
    assert "  case [group=b]: result.comparisons.part (only new): all" in details


def test_a_figure_that_becomes_undefined_is_a_change(run, tmp_path):
    write_case(tmp_path / "old", None, gap=0.0)
    write_case(tmp_path / "new", None, gap=None)
    status, lines = run("compare", "old", "new")
    assert status == 1 and "  result.gap: 1. case: 0 → None" in lines
