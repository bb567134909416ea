"""Text that is not UTF-8 and does not say what it is."""

import re
from pathlib import Path

from evenhand.errors import EvenhandError

_SAMPLE_BYTES = 4 << 20
# What Windows-1252 makes of other encodings: runs of accents, or capitals and signs inside a word.
_MISREAD = re.compile(r"[À-ÿ]{4}|[a-z][À-Þ]|[a-z][ƒ†‡ˆ‰Š‹ŒŽ˜š›Ÿ‚„¡-¬¯-³¸-¿][a-z]|\b[ÒÔ][A-Za-z]|\ufffd")


def legacy_encoding(path: Path, name: str) -> str:
    """Windows-1252, which Excel writes, if the text reads well in it. Anything else would be a guess."""
    sample = bytearray()
    first_bad = None
    valid_utf8 = False
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_SAMPLE_BYTES), b""), 1):
            if line.isascii():
                continue
            try:
                line.decode()
                valid_utf8 = True
            except UnicodeDecodeError:
                first_bad = first_bad or number
                sample += line
                if len(sample) >= _SAMPLE_BYTES:
                    break
    if valid_utf8:
        raise EvenhandError(
            f"{name}, line {first_bad}: this line is not UTF-8, though others are. "
            "Repair it, or name the file's encoding with --encoding."
        )
    if _MISREAD.search(sample.decode("cp1252", errors="replace")):
        raise EvenhandError(
            f"{name}, line {first_bad}: the file is not UTF-8, and its encoding cannot be told. Save it as "
            "UTF-8, or give --encoding, such as cp1252, mac-roman, cp1251, shift-jis or gb18030."
        )
    return "cp1252"
