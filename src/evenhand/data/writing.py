"""Writing tables in which users' text stays text."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, listing
from evenhand.runtime.files import atomic

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def check_table_path(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise EvenhandError(f"Cannot tell the format of {path}. End its name in one of: {listing(_SUFFIXES)}.")
    return suffix


def write_frames(path: PathLike, frames: Iterable[pl.DataFrame]) -> None:
    suffix = check_table_path(path)
    with atomic(path) as scratch, scratch.open("wb") as file:
        if suffix == ".parquet":
            pl.concat(frames).write_parquet(file)
        elif suffix == ".xlsx":
            import xlsxwriter

            frame = pl.concat(frames)
            too_long = frame.select((pl.col(pl.String).str.len_chars() > _CELL_CHARACTERS).any())
            if frame.height > _SHEET_ROWS or any(too_long.row(0)):
                raise EvenhandError(f"{path}: the rows or texts are more than a sheet holds. Use .csv instead.")
            with xlsxwriter.Workbook(file) as book:
                sheet = book.add_worksheet()
                # Left alone, the library turns some strings into formulas and links.
                sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
                for number, row in enumerate([frame.columns, *frame.iter_rows()]):
                    sheet.write_row(number, 0, row)
        else:
            for number, frame in enumerate(frames):
                if suffix == ".jsonl":
                    frame.write_ndjson(file)
                    continue
                # A spreadsheet runs a cell that starts like a formula, unless an apostrophe precedes it.
                frame.with_columns(pl.col(pl.String).str.replace(_FORMULA_START, "'$1")).write_csv(
                    file, include_header=not number, separator="\t" if suffix == ".tsv" else ","
                )
