"""Batches of like length, so that little work is spent on padding."""

from collections.abc import Iterator, Sequence


def by_length(lengths: Sequence[int], *, most_tokens: int, most_rows: int | None = None) -> Iterator[list[int]]:
    """Indices, longest first so that running out of memory happens at once."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        rows = max(1, min(most_tokens // max(lengths[order[start]], 1), most_rows or len(order)))
        yield order[start : start + rows]
        start += rows
