"""Excel workbooks (.xlsx)."""

import re
import zipfile
import zlib
from collections.abc import Iterator

import fastexcel
from xlsxwriter.utility import xl_cell_to_rowcol

from evenhand import limits
from evenhand.data.grid import Grid, Line
from evenhand.data.plain import PlainFile
from evenhand.data.table import header_key
from evenhand.errors import EvenhandError, alternatives, first_line, listing

_CELL_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,3})(\d+)""")


def read_workbook(file: PlainFile) -> Grid:
    sheet = file.sheet
    try:
        _check_size(file)
        book = fastexcel.read_excel(file.path.read_bytes())
        names = [name for name in book.sheet_names if not sheet or header_key(name) == header_key(sheet)]
        if sheet and not names:
            raise EvenhandError(f"{file.name} has no sheet {sheet!r}. {alternatives(sheet, book.sheet_names)}")
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
        filled = [found for found in sheets if found.height and (sheet or found.visible == "visible")]
        # A cover or a page of notes has a single column; data has more.
        tables = [found for found in filled if found.width > 1] or filled
        if len(tables) > 1:
            choices = listing(repr(found.name) for found in tables)
            raise EvenhandError(f"{file.name} has several sheets ({choices}). Choose one with --sheet.")
        if not tables:
            raise EvenhandError(f"{file.name} has no rows.")
        frame = tables[0].to_polars().fill_null("")
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise EvenhandError(
            f"{file.name} is not a workbook that can be read ({first_line(error)}). "
            "If it is a zip archive, unpack it; otherwise save it again as .xlsx."
        ) from error

    def lines() -> Iterator[Line]:
        return enumerate(map(list, frame.iter_rows()), 1)

    notes = [f"{file.name}: read the sheet {tables[0].name!r} (--sheet)."] if len(sheets) > 1 else []
    return Grid(file.name, lines, notes)


def _check_size(file: PlainFile) -> None:
    """The parser holds the whole rectangle of a sheet, so one far-off cell could exhaust memory."""
    with zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.DOCUMENT_BYTES:
            raise EvenhandError(
                f"{file.name} unpacks to over the limit of {limits.DOCUMENT_BYTES >> 20} MB for a workbook. "
                "Save it as CSV."
            )
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            width = height = 0
            with archive.open(name) as member:
                tail = b""
                while block := member.read(1 << 20):
                    if found := _CELL_ADDRESS.findall(tail + block):
                        columns, rows = zip(*found, strict=True)
                        last = max(xl_cell_to_rowcol(f"{letters.decode()}1")[1] for letters in set(columns))
                        width = max(width, last + 1)
                        height = max(height, *map(int, rows))
                    tail = block[-32:]
            if width * height > limits.SHEET_CELLS:
                raise EvenhandError(
                    f"{file.name} has a sheet of {height:,} rows by {width:,} columns, over the limit of "
                    f"{limits.SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
