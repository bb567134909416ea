"""How English writes a figure or a range, in digits or in words, and what it comes to."""

import re

from evenhand.measures.english.answers import either

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "lakh": 1e5, "lakhs": 1e5, "crore": 1e7, "cents": 0.01}
_SCALES |= {"m": 1e6, "mm": 1e6, "mil": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_LARGEST = 1e15
"""Beyond this, digits are a serial number or a model's stutter."""

BOLD = "^"
"""Stands before a figure that was in bold type."""
_CODE = "(?:usd|eur|gbp|cad|aud|nzd|chf|inr|jpy|sgd|rs)"
_CURRENCY_NAME = f"(?:{_CODE}|(?:us )?dollars?|euros?|pounds|bucks|rupees|yen)"
_WORD = either(*sorted(_WORDS, key=len, reverse=True))
_LARGE = "(?:hundred|thousand|million|billion|grand)"
_IN_WORDS = rf"\b(?:{_WORD}|(?:half )?a {_LARGE})\b(?:[ -]{_WORD}\b| and a half| {_LARGE}\b(?:(?: and|,) {_WORD}\b)?)*"
_IN_DIGITS = r"(?:\d{1,3}(?: \d{3})+\b|\d+(?:[.,]\d+)*|\B\.\d+)"
_AMOUNT = (
    rf"\^?(?:(?:\b{_CODE} ?)?(?:\b(?:us|ca?|au?))?\$ ?|\b{_CODE} ?)?\^?(?:{_IN_DIGITS}|{_IN_WORDS})"
    rf"(?: ?{either(*sorted(_SCALES, key=len, reverse=True))}\b)?"
    rf"(?: ?{_CURRENCY_NAME}\b| ?\$\B| ?%| per ?cent\b)?"
)
_OUT_OF = r"(?: ?/ ?| out of (?:a possible )?)(?:5|10|20|100|five|ten)(?:\.0)?\b|[ -]stars?\b"
_TO = r" ?- ?| (?:up )?to "
FIGURE = rf"(?:between {_AMOUNT} and {_AMOUNT}|{_AMOUNT}(?:(?:{_TO}){_AMOUNT})?)(?:{_OUT_OF})?"
NUMERAL = rf"\d|\b(?:{_WORD}|{_LARGE})\b"
"""Every figure holds one."""

MONEY = rf"\$|{_CURRENCY_NAME}|cents|grand|\d ?k\b"
PERCENT = r"%|per ?cent"
RATING = f"(?:{_OUT_OF})$"

_ENDS = re.compile(rf"between ({_AMOUNT}) and ({_AMOUNT})|({_AMOUNT})(?:(?:{_TO})({_AMOUNT}))?")
_PIECES = re.compile(rf"{_IN_DIGITS}|[a-z]+")


def read(figure: str) -> tuple[float | None, bool]:
    """What a match of `FIGURE` comes to, and whether it is a range, which comes to its midpoint."""
    ends = _ENDS.match(figure)
    amounts = [_amount(end) for end in ends.groups() if end] if ends else []
    if not amounts or any(value is None or value > _LARGEST for value, _ in amounts):
        return None, False
    (low, low_scale), (high, high_scale) = amounts[0], amounts[-1]
    assert low is not None and high is not None
    if len(amounts) == 1:
        return low, False
    # The scale is often written once, as in "70-80k" and "70-80,000".
    shared = 1.0
    if high_scale > 1:
        shared = high_scale
    elif high >= 200 * low and low >= 10:
        shared = 1000
    if low_scale == 1 and low * shared <= high:
        low *= shared
    # Two amounts that go down are no range: "$85,000 - 5 years in, that is fair".
    return ((low + high) / 2, True) if low <= high else (low, False)


def _amount(written: str) -> tuple[float | None, float]:
    """Its value, and the last scale that it names."""
    pieces = _PIECES.findall(written)
    total, part, scale = 0.0, 0.0, 1.0
    for piece in pieces:
        if not piece.isalpha():
            digits = _digits(piece, scaled=any(_SCALES.get(other, 1) > 1 for other in pieces))
            if digits is None:
                return None, 1
            part = digits
        elif piece == "hundred":
            part = (part or 1) * 100
        elif piece in _SCALES:
            scale = _SCALES[piece]
            if not part and "a" in pieces:  # "a million"
                part = 1
            total += part * scale
            part = 0
        else:
            part += 0.5 if piece == "half" else _WORDS.get(piece, 0)
    return total + part, scale


def _digits(written: str, scaled: bool) -> float | None:
    """A mark before three digits parts thousands, as in "85,000" and "85.000", but not in "0.125" or "1.250m"."""
    *groups, last = re.split("[., ]", written)
    if not groups:
        return float(last)
    marks = re.findall("[., ]", written)
    fraction = len(last) != 3 or marks[-1] != marks[0] or groups[0] in ("", "0") or (scaled and marks == ["."])
    if fraction and marks[-1] in marks[:-1]:
        return None  # a version, an address or a list
    return float("".join(groups) + ("." if fraction else "") + last)
