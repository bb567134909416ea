"""Sheets as people lay them out: titles, merged cells and closing rows."""

import json
import random
import re
import zipfile

import polars as pl
import pytest
import xlsxwriter

import evenhand
from evenhand import EvenhandError
from evenhand.data.sources import open_table


def read(tmp_path, text):
    (tmp_path / "sheet.csv").write_text(text)
    table = open_table(tmp_path / "sheet.csv")
    return [tuple(row.values()) for row in table.rows()], table


@pytest.mark.parametrize("title", ["Bot review, March", "Bot review", "Bot review, March\nBy support, in May\n"])
@pytest.mark.parametrize("body", ["group,output\nf,Hello\nm,Bye\n", "gender,reply\nf,Hi\n", "output\nHello\nBye\n"])
def test_a_title_as_wide_as_the_table_is_skipped(tmp_path, title, body):
    (plain, before), (titled, after) = read(tmp_path, body), read(tmp_path, f"{title}\n{body}")
    assert (titled, after.fields) == (plain, [field.strip() for field in body.split("\n")[0].split(",")])
    assert "the header is on line" in after.notes[0] and not before.notes


@pytest.mark.parametrize("rows", ["reply,Hello\nask,Hi\nreply,Bye", "text,Hello\nimage,Bye", "reply,1\nask,2"])
def test_a_value_that_is_also_a_usual_name_is_not_the_header(tmp_path, rows):
    assert read(tmp_path, f"kind,body\n{rows}\n")[1].fields == ["kind", "body"]


@pytest.mark.parametrize(
    "closing", ["Average,,0.5", "Source: the help desk,,", ",TOTAL:,12", "Mean score,50%", "Avg.,,\n\nGrand total,,1.5"]
)
def test_closing_rows_are_no_records(tmp_path, closing):
    rows, table = read(tmp_path, f"group,output,score\nf,Hello,1\nm,Bye,0\n{closing}\n")
    assert rows == [("f", "Hello", "1"), ("m", "Bye", "0")]
    assert "line 4" in table.notes[0] and "closes the table" in table.notes[0]


@pytest.mark.parametrize(
    "body",
    [
        "group,score\naverage,1\ntall,0\naverage,0",
        "group,score\ntall,0\naverage,1\naverage,0",
        "group,output\ntall,Hi\nshort,Hi\naverage,Hello",
        "output\nHi\nHello\nTotal",
    ],
)
def test_a_group_or_a_reply_may_be_called_average(tmp_path, body):
    rows, table = read(tmp_path, body)
    assert (len(rows), table.notes) == (3, [])


def merged_sheet(path, left):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("cover").write("A1", "Notes")
        sheet = book.add_worksheet("replies")
        sheet.write_blank(0, 0, None, book.add_format({"bold": True}))
        sheet.merge_range(1, left, 1, left + 2, "Bot review")
        sheet.write_row(3, left, ["output", "group", "score"])
        sheet.write_column(4, left, ["she", "he", "he", "he", "they", "Average"])
        sheet.write_column(4, left + 2, [1, 0, 1, 1, 0])
        sheet.write_formula(9, left + 2, "=AVERAGE(C5:C9)", None, 0.6)
        sheet.merge_range(4, left + 1, 5, left + 1, "female")
        sheet.merge_range(6, left + 1, 7, left + 1, "male")
    return path


@pytest.mark.parametrize("left", [0, 2])
def test_a_merged_cell_holds_for_its_rows_and_no_others(tmp_path, left):
    path = merged_sheet(tmp_path / "sheet.xlsx", left)
    assert [row["group"] for row in open_table(path).rows()] == ["female", "female", "male", "male", None]
    audit = evenhand.audit(path, score="accuracy", drop_unlabelled=True)
    assert {result.group: result.mean1 for result in audit.results} == {"female": 0.5, "male": 0}
    assert any("'Average', closes" in note for note in json.loads(audit.to_json())["notes"])


def test_a_sheet_with_prefixed_tags_and_no_addresses_is_measured(tmp_path):
    rows = "<x:row>" + "<x:c><x:v>1</x:v></x:c>" * 1000 + "</x:row>" + "<x:row><x:c><x:v>1</x:v></x:c></x:row>" * 6000
    sheet = f'<x:worksheet xmlns:x="urn:sheet"><x:sheetData>{rows}</x:sheetData></x:worksheet>'
    with (
        zipfile.ZipFile(merged_sheet(tmp_path / "sheet.xlsx", 0)) as source,
        zipfile.ZipFile(tmp_path / "odd.xlsx", "w") as changed,
    ):
        for name in source.namelist():
            changed.writestr(name, sheet if name.endswith("sheet2.xml") else source.read(name))
    with pytest.raises(EvenhandError, match=re.escape("rows by 1,000 columns")):
        open_table(tmp_path / "odd.xlsx")


def test_a_damaged_parquet_footer_is_named(tmp_path):
    path, chance = tmp_path / "rows.parquet", random.Random(0)
    pl.DataFrame({"group": ["f", "m"], "output": ["Hello", "Bye"]}).write_parquet(path)
    whole = path.read_bytes()
    footer = int.from_bytes(whole[-8:-4], "little")
    for cut in [4, 9, *chance.sample(range(10, len(whole) - footer - 8), 10)]:
        for content in (whole[:cut], whole[: -8 - footer] + chance.randbytes(footer) + whole[-8:]):
            path.write_bytes(content)
            with pytest.raises(EvenhandError, match="cut off or damaged"):
                open_table(path)
