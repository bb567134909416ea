"""Splitting many texts at white space, and looking up the pieces, as arithmetic on their bytes.

Making a string of each word costs many times what is then done with it, in Python or in polars. Here a word is
only two places in one buffer.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.theory.arrays import Floats

Places = NDArray[np.intp]
Mask = NDArray[np.bool_]

_BLOCK_BYTES = 1 << 21  # with smaller blocks the threads wait for each other; larger ones leave the cache
_MOST_THREADS = 4  # each holds some 50 MB
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SLOT_BITS = 17
_SPARE_BITS = np.arange(64, -1, -8, dtype=np.uint64)


def by_blocks(texts: pl.Series, measure: Callable[[pl.Series], Floats]) -> Floats:
    """One number a text. NumPy lets go of the interpreter, so threads share the blocks."""
    ends = np.cumsum(texts.str.len_bytes().to_numpy() + 1, dtype=np.int64)
    if texts.is_empty():
        return np.empty(0)
    if ends[-1] <= _BLOCK_BYTES // 2:
        return measure(texts)
    threads = min(pl.thread_pool_size(), _MOST_THREADS)
    count = threads * math.ceil(ends[-1] / _BLOCK_BYTES / threads)  # so that the threads end together
    firsts = np.flatnonzero(np.diff((ends - 1) * count // ends[-1], prepend=-1)).tolist()
    with ThreadPoolExecutor(threads) as pool:
        blocks = (texts[first:end] for first, end in itertools.pairwise([*firsts, len(texts)]))
        return np.concatenate(list(pool.map(measure, blocks)))


def respelled(texts: pl.Series, spellings: Mapping[str, str]) -> pl.Series:
    """With characters beyond ASCII replaced by their `spellings`, and every kind of space by the usual one."""
    places = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if places.is_empty():
        return texts
    # A search for the few characters that do occur is far quicker than one for all.
    some = texts.gather(places)
    data = np.frombuffer(some.str.join("").cast(pl.Binary).item(), np.uint8)
    present = set(data[data > 127].tobytes().decode())
    changes = {char: spellings.get(char, " ") for char in present if char in spellings or char.isspace()}
    return texts.clone().scatter(places, some.str.replace_many(changes)) if changes else texts


def _joined(texts: pl.Series) -> tuple[bytes, Places]:
    """Each text on lines of its own, and where each ends. The padding lets eight bytes be read from any place."""
    joined = b"".join((b"\n", texts.str.join("\n").cast(pl.Binary).item(), b"\n" * 8))
    return joined, np.cumsum(texts.str.len_bytes().to_numpy() + 1, dtype=np.intp)


def count_tokens(texts: pl.Series) -> Places:
    """Quicker than finding them: it counts their starts as bits, eight at a time."""
    joined, text_ends = _joined(texts)
    filled = np.frombuffer(joined, np.uint8) > ord(" ")
    starts = np.packbits(filled[1:] > filled[:-1], bitorder="little")
    last, used = np.divmod(text_ends, 8)
    totals = np.cumsum(np.bitwise_count(starts), dtype=np.intp)[last] - np.bitwise_count(starts[last] >> used)
    return np.diff(totals, prepend=0)


class Tokens:
    """What stands between ASCII spaces and control characters."""

    def __init__(self, texts: pl.Series) -> None:
        self.text, self.text_ends = _joined(texts)
        self.bytes = np.frombuffer(self.text, np.uint8)
        filled = self.bytes > ord(" ")
        changes = np.zeros_like(filled)
        np.not_equal(filled[1:], filled[:-1], out=changes[1:])
        edges = np.flatnonzero(changes)
        self.starts: Places = edges[::2].copy()
        self.ends: Places = edges[1::2].copy()

    @cached_property
    def lower(self) -> NDArray[np.uint8]:
        return self.bytes | within(self.bytes, "A", "Z").view(np.uint8) * np.uint8(32)

    def hashes(self, starts: Places, ends: Places) -> NDArray[np.uint64]:
        """Of each span's first and last eight bytes and its length, whatever the case of its ASCII letters."""
        eights = np.ndarray(len(self.text) - 7, "<u8", self.lower, strides=(1,))
        sizes = ends - starts
        hashes = eights[starts]
        hashes <<= _SPARE_BITS.take(sizes, mode="clip")  # drops what follows a short span
        hashes *= _ODD
        long = np.flatnonzero(sizes > 8)
        heads = hashes[long]
        hashes[long] = ((heads ^ heads >> 32) + sizes[long].view(np.uint64) ^ eights[ends[long] - 8]) * _ODD
        return hashes


def within(characters: NDArray[np.uint8], first: str, last: str) -> Mask:
    return characters - np.uint8(ord(first)) <= ord(last) - ord(first)  # what is below wraps round


class Vocabulary:
    """Numbers some thousands of distinct words from 1; any other word is 0. A hash table with linear probing."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = ["", *words]
        tokens = Tokens(pl.Series(words))
        self._hashes = np.insert(tokens.hashes(tokens.starts, tokens.ends), 0, 0)
        slots = [0] * ((1 << _SLOT_BITS) + len(self.words))
        for number, slot in enumerate(_slots(self._hashes[1:]).tolist(), 1):
            while slots[slot]:
                slot += 1
            slots[slot] = number
        self._slots = np.array(slots, np.uint16)

    def numbers(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint16]:
        slots = _slots(hashes)
        numbers = self._slots.take(slots)
        unsure = np.flatnonzero(numbers != 0)
        while len(unsure):
            # A slot that holds another word sends the search on to the next one.
            unsure = unsure[self._hashes.take(numbers[unsure]) != hashes[unsure]]
            slots[unsure] += 1
            numbers[unsure] = self._slots[slots[unsure]]
            unsure = unsure[numbers[unsure] != 0]
        return numbers


def _slots(hashes: NDArray[np.uint64]) -> Places:
    return (hashes >> (64 - _SLOT_BITS)).view(np.intp)
