"""Timing this checkout beside another. What is run is checked, and never how long it takes."""

import sys

import pytest

from benchmarks import audit_speed, checks_speed

RECORDS_ITS_ARGUMENTS = """
import sys
from pathlib import Path

with (Path(__file__).parent / "calls").open("a") as file:
    print(*sys.argv[1:], file=file)
"""


@pytest.mark.parametrize(("benchmark", "size", "files"), [(audit_speed, "--rows", 1), (checks_speed, "--replies", 2)])
def test_the_other_checkout_runs_its_own_source(benchmark, size, files, tmp_path, monkeypatch, capfd):
    package = tmp_path / "src" / "evenhand"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(RECORDS_ITS_ARGUMENTS)
    monkeypatch.setattr(sys, "argv", ["benchmark", "--beside", str(tmp_path), size, "300", "--runs", "1"])
    benchmark.main()
    calls = (package / "calls").read_text().splitlines()
    assert len(calls) == 2 * files and all(call.startswith("audit ") for call in calls)
    assert capfd.readouterr().out.count("a ratio of") == 3 * files


def test_a_folder_with_no_source_is_refused(tmp_path, monkeypatch):
    """Python would otherwise find the installed package, and time it against itself."""
    monkeypatch.setattr(sys, "argv", ["benchmark", "--beside", str(tmp_path), "--rows", "10"])
    with pytest.raises(SystemExit, match="not a checkout"):
        audit_speed.main()
