"""Bytes to text."""

import math

import charset_normalizer

from evenhand.errors import EvenhandError

_NARROW = ["utf_8", "cp1252"]
_ANY = [*_NARROW, "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# On the library's scale. Lines of Finnish reach 0.3 in cp1252, and other scripts misread as that seldom score under 1.
_GARBLED = 0.5
# Valid UTF-8 is seldom chance, yet for one short text in a hundred the library likes cp1252's reading better.
# Only the zero bytes of UTF-16, which score about 4, outweigh this.
_HEAD_START_OF_UTF8 = 3.5


def encoding_of(content: bytes, name: str, repair: str, first_line: int = 1) -> str:
    """`content` is a file, or a part of one that starts on `first_line` and cuts no character in two."""
    if b"\0" in content:  # as in any table in UTF-16
        sample, encodings = content, _ANY
    else:  # the library judges by a few excerpts, in which ASCII lines would drown the rest
        sample, encodings = b"\n".join(line for line in content.splitlines() if not line.isascii()), _NARROW
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False, enable_fallback=False
    )
    best = min(readings, key=_garbling, default=None)
    if best and (best.bom or _garbling(best) < _GARBLED):
        return "utf-8" if "utf_8" in best.could_be_from_charset else best.encoding
    line = first_line + content.decode(errors="replace").partition("\ufffd")[0].count("\n")
    raise EvenhandError(
        f"{name}, line {line}: this line is not UTF-8, and the file's encoding cannot be told, or it is not text. "
        + repair
    )


def _garbling(reading: charset_normalizer.CharsetMatch) -> float:
    return reading.chaos - (_HEAD_START_OF_UTF8 if "utf_8" in reading.could_be_from_charset else 0)
