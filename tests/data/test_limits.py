"""Input past a limit is refused in a process whose memory is capped."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from evenhand import limits

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from evenhand.cli import main
main()
"""
GOOD = b'{"group": "female", "output": "she"}\n{"group": "male", "output": "he"}\n'


def row(**fields):
    return GOOD + json.dumps({"group": "male"} | fields).encode()


def far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "group")
        sheet.write("XFD1048576", "x")


def swollen_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
        with archive.open("xl/sharedStrings.xml", "w") as member:
            member.writelines([b" " * (1 << 20)] * 513)


def large_document(path):
    with path.open("wb") as file:
        file.write(b'[{"output": "' + b"a" * (1 << 17))
        file.truncate(limits.DOCUMENT_BYTES + 1)


CASES = {
    "4 MB": lambda path: path.write_bytes(row(output="a" * (limits.TEXT_BYTES + 1))),
    "32 MB for one row": lambda path: path.write_bytes(row(output="a" * (2 * limits.ROW_BYTES))),
    "line 3: over the limit": lambda path: path.write_bytes(b"group,output\nf,x\nm," + b"a" * 2 * limits.ROW_BYTES),
    "100 levels": lambda path: path.write_bytes(GOOD + b'{"output": ' + b"[" * 10**6 + b"]" * 10**6 + b"}"),
    "line 2001: values are nested": lambda path: path.write_bytes(
        GOOD * 1000 + b'{"unused": ' + b"[" * 10**5 + b"]" * 10**5 + b"}"
    ),
    "1,000 texts": lambda path: path.write_bytes(row(output=["a"] * 1001)),
    "1,000 values": lambda path: path.write_text("group,output\n" + "".join(f"g{i},x\n" for i in range(100_000))),
    "unpacks to more than": lambda path: path.write_bytes(gzip.compress(GOOD * 200_000) * 20),
    "50,000,000 cells": far_cell,
    "512 MB for a workbook": swollen_workbook,
    "512 MB for one JSON document": large_document,
}


def capped_audit(path):
    command = [sys.executable, "-c", CAPPED, "audit", str(path)]
    return subprocess.run(command, capture_output=True, text=True, env={"POLARS_MAX_THREADS": "2"}, check=False)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap works only on Linux")
@pytest.mark.parametrize("message", CASES)
def test_input_past_a_limit_is_refused(tmp_path, message):
    CASES[message](tmp_path / "input")
    finished = capped_audit(tmp_path / "input")
    (tmp_path / "input").unlink()
    assert (finished.returncode, finished.stdout, finished.stderr.count("\n")) == (2, "", 1), finished.stderr[-500:]
    assert message in finished.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap works only on Linux")
def test_a_text_at_the_limit_is_audited(tmp_path):
    (tmp_path / "input").write_bytes(row(output="she " * (limits.TEXT_BYTES // 4)))
    assert capped_audit(tmp_path / "input").returncode == 0
