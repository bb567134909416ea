"""Finding the field that ties a log's rows together, where the user names none: a user, a session or a conversation."""

import re

import numpy as np
import polars as pl

from evenhand.data.records import CLUSTER_FIELDS
from evenhand.data.table import NO_CLUSTERS, Column, Table

_NOBODY = [
    "",
    "anonymous",
    "anon",
    "guest",
    "unknown",
    "none",
    "null",
    "n/a",
    "default",
    "default_user_id",
    "00000000-0000-0000-0000-000000000000",
]
_USERS, _SESSIONS = ("user", "customer"), ("session", "conversation")
_SENTENCE = re.compile(r"\S+\s+\S+\s+\S+\s+\S|[.?!]\s*$")


def found_cluster_field(table: Table, taken: list[str | None]) -> str | None:
    """`taken` are the fields that have another part."""
    usual = [*_ids_inside(table, _USERS), *map(table.find, CLUSTER_FIELDS), *_ids_inside(table, _SESSIONS)]
    candidates = [field for field in dict.fromkeys(usual) if field and field not in taken]
    candidates = [field for field in candidates if all(map(_is_an_id, table.cells_of(field)))]
    hashes = _hashes(table, candidates)
    distinct = {field: len(np.unique(hashes[field])) for field in candidates}
    # One value for the whole log says nothing, and nor does one for each row.
    tying = [field for field in candidates if 1 < distinct[field] < len(hashes[field])]
    if not tying:
        return None
    # The widest unit, unless most rows lack it.
    most = max(len(hashes[field]) for field in tying)
    field = next(field for field in tying if 2 * len(hashes[field]) >= most)
    table.notes.append(
        f"Rows with the same {field!r} count as one cluster, as they are not independent: there are "
        f"{distinct[field]:,}. Name another field with --cluster-field, or give it {NO_CLUSTERS}."
    )
    return field


def _ids_inside(table: Table, names: tuple[str, ...]) -> list[str | None]:
    """As in {"user": {"id": 7, "gender": "female"}}."""
    holders = [field for field in map(table.find, names) if field]
    return [table.locate(f"{field}.id") for field in holders if any(isinstance(c, dict) for c in table.cells_of(field))]


def without_nobody(ids: pl.Series) -> pl.Series:
    """Everyone who is not logged in may have the same id, and yet they are not one person."""
    return ids.set(ids.str.strip_chars().str.to_lowercase().is_in(_NOBODY).fill_null(False), None)


def _is_an_id(cell: object) -> bool:
    """A field named "user" may as well hold what the user said."""
    return not isinstance(cell, list | dict) and not _SENTENCE.search(str(cell))


def _hashes(table: Table, fields: list[str]) -> dict[str, np.ndarray]:
    found: dict[str, list[np.ndarray]] = {field: [] for field in fields}
    for frame in table.batches({field: Column(field, "value") for field in fields}) if fields else ():
        for field in fields:
            found[field].append(without_nobody(frame[field]).drop_nulls().hash().to_numpy())
    return {field: np.concatenate(pieces) for field, pieces in found.items()}
