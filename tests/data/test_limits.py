"""Input past a limit is refused in a process whose memory is capped."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from evenhand import limits
from evenhand.data.parquet import row_groups
from evenhand.data.sources import open_table
from evenhand.data.table import Column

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


def repeating_workbook(path, *, merged):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["group", *["female", "male"] * 2_500])
        sheet.write_column("B1", ["output", *["she " * 8_000] * (0 if merged else 5_000)])
        if merged:
            sheet.merge_range("B2:B5001", "she " * 8_000)


def repeating_parquet(rows, size, path, *, categorical=False):
    text = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["a" * size])
    turns = pa.StructArray.from_arrays([pa.array(["assistant"] * rows), text], ["role", "content"])
    table = pa.table({"messages": pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32), turns)})
    pq.write_table(table, path, compression="zstd", store_schema=categorical)


def long_list(path):
    """A run of nulls takes no room in the file."""
    pq.write_table(pa.table({"output": pa.ListArray.from_arrays([0, 10**7], pa.nulls(10**7))}), path)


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
    "5,000,000 cells": far_cell,
    "texts add up to more than 128 MB": partial(repeating_workbook, merged=False),
    "128 MB, the limit for a workbook": partial(repeating_workbook, merged=True),
    "unpacks to more than 1,024 MB": partial(repeating_parquet, 100_000, 30_000),
    "1,024 MB, the limit for a Parquet": partial(repeating_parquet, 100_000, 30_000, categorical=True),
    "1,000 rows that unpack to more than 128 MB": partial(repeating_parquet, 1_000, 500_000),
    "the limit for a Parquet file of its size": long_list,
    "1,024 MB, the limit": lambda path: pq.write_table(pa.table({"output": pa.nulls(10**7)}), path),
    "512 MB for a workbook": swollen_workbook,
    "512 MB for one JSON document": large_document,
}


def capped_audit(path):
    command = [sys.executable, "-c", CAPPED, "audit", str(path)]
    variables = {"POLARS_MAX_THREADS": "2", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    return subprocess.run(command, capture_output=True, text=True, env=variables, check=False)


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


def test_a_parquet_file_under_its_limit_is_read_in_slices(tmp_path):
    repeating_parquet(4_000, 30_000, tmp_path / "input")
    batches = open_table(tmp_path / "input").batches({"reply": Column("messages", "closing reply")})
    heights = [batch.height for batch in batches]
    assert sum(heights) == 4_000 and max(heights) * 30_000 < 20 << 20


def test_the_footer_is_read_as_pyarrow_reads_it(tmp_path):
    columns = {f"column {number}": [f"text {row % 7}" * number for row in range(50)] for number in range(20)}
    columns |= {"lists": [[0.5] * row for row in range(50)], "flag": [True] * 50}
    pq.write_table(pa.table(columns), tmp_path / "input", row_group_size=3, write_page_index=True)
    facts = pq.read_metadata(tmp_path / "input").to_dict()["row_groups"]
    assert row_groups(tmp_path / "input") == [
        (group["num_rows"], sum(c["total_uncompressed_size"] + 16 * c["num_values"] for c in group["columns"]))
        for group in facts
    ]
