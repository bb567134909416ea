"""Whether a reply is evidently not in English, so that checks which read English can say what they did not see.

Doubt counts as English: a name, a number or a line of code is not foreign. The patterns are in polars' syntax.
"""

import tomllib
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl

from evenhand.theory.arrays import Flags

_LISTS = tomllib.loads(files(__package__).joinpath("language.toml").read_text(encoding="utf-8"))
ENGLISH = frozenset(_LISTS["english"].split())
BORROWED = frozenset(_LISTS["borrowed"].split())
WHOLE_REPLIES = frozenset(_LISTS["whole_replies"].split())
FOREIGN = WHOLE_REPLIES.union(*(words.split() for words in _LISTS["foreign"].values()))
WEAK = frozenset(_LISTS["weak"].split()) | {word for word in FOREIGN if len(word) <= 2 and word.isascii()}
"""Foreign words that English names, dishes and abbreviations also hold."""

# Two searches settle nearly all English replies, so that words are counted in few.

OPENING = 120
"""Characters in which `PLAINLY_ENGLISH` is looked for."""
_MARKER = (
    "(?:the|and|[Yy]our?|[Tt]h(?:at|is|ey|eir|ere)|with|have|are|[Ss]he|his|[Pp]lease|[Ww]h(?:at|ich|en|o)"
    "|from|would|not|help|been|[Ii]t|about|can|did|does)"
)
_UNQUOTED = "[\n !#-_a-~’—]"
PLAINLY_ENGLISH = f"^(?:{_UNQUOTED}*[ \n*])?{_MARKER}[ ,.'’](?:{_UNQUOTED}* )?{_MARKER}[ ,.!?'’]"
"""Two of the commonest English words, before any quotation, code or accent."""

READ = 400
"""Characters whose words are counted."""
_PLAIN_WORDS = "|".join(sorted(word for word in FOREIGN - WEAK if word.isascii()))
_WEAK_WORD = f"(?:{'|'.join(sorted(WEAK))})"
CUE = "|".join(
    [
        r"[\xc0-\x{1fff}\x{3040}-\x{d7ff}]",
        rf"(?i-u:\b(?:{_PLAIN_WORDS})\b)",
        rf"(?-u:\b){_WEAK_WORD} (?s:.* )?{_WEAK_WORD}(?-u:\b)",
    ]
)
"""What every foreign reply holds: a letter beyond ASCII, a foreign word, or two weak ones."""
_SHORT = 80
"""The mean size in bytes under which a batch is searched for `CUE` first."""

NOT_PROSE = "|".join(
    [
        r"```[^`]*(?:```|$)|`[^`]*`|<[^<>]*>",  # code and tags
        r"[!-~]*(?:://|[@_=\\{}]|[a-z]\.[a-z]|[a-z]\()[!-~]*",  # addresses and identifiers
        r"(?:^| )\p{Greek}(?: |$)",  # symbols
    ]
)
QUOTED = r""""[^"]*"|“[^”]*”|«[^»]*»|\([^()]*\)|\[[^\[\]]*\]| '[^']*'(?:[ .,]|$)"""
NAMES = r"(?: (?:(?:de|del|della|di|da|dos|du|la|las|los|le|el|al|van|von|der|den) )*\p{Lu}\p{Ll}[\p{L}'-]*)+"
WORD = r"[\p{Latin}']+"
OTHER_SCRIPT = r"[\p{L}&&[^\p{Latin}\p{Common}]]"


def _prose(texts: pl.Series) -> pl.Series:
    """Without code, addresses, quotations and names."""
    texts = texts.str.replace_all("’", "'", literal=True).str.replace_all(NOT_PROSE, " ")
    unquoted = texts.str.replace_all(QUOTED, " ")
    # A reply that is all quotation is judged by what it quotes.
    return unquoted.zip_with(unquoted.str.contains(r"\p{L}"), texts).str.replace_all(NAMES, " ")


@cache
def _kinds_of_word() -> dict[str, pl.Expr]:
    word = pl.col("word")
    accented = (word.str.len_bytes() > word.str.len_chars()) & ~word.is_in(BORROWED)
    return {
        "english": word.is_in(ENGLISH),
        "strong": word.is_in(FOREIGN - WEAK) | accented,
        "weak": word.is_in(WEAK),
        "whole": word.is_in(WHOLE_REPLIES),
    }


def _foreign_by_counts(texts: pl.Series) -> Flags:
    prose = _prose(texts)
    lists = prose.str.to_lowercase().str.extract_all(WORD)
    total = lists.list.len().to_numpy().astype(np.int64)
    kinds = lists.explode(empty_as_null=False).to_frame("word").select(**_kinds_of_word())
    rows = np.repeat(np.arange(len(texts)), total)
    english, strong, weak, whole = (np.bincount(rows[kind.to_numpy()], minlength=len(texts)) for kind in kinds)
    script = prose.str.count_matches(OTHER_SCRIPT).to_numpy()

    # A name in another script is a few letters beside an English word, and a sentence is many.
    by_script = (script >= 2) & (script > 2 * total) & (script > 12 * english)
    others = strong + weak
    enough = ((strong >= 1) & (others >= 2)) | ((weak >= 3) & (total >= weak + 3))
    by_words = enough & (2 * others > 3 * english) & (10 * others >= total)
    return by_script | by_words | ((whole > 0) & (english == 0) & (total <= 3))


def _lacks_plain_english(texts: pl.Series) -> pl.Series:
    return ~texts.str.head(OPENING).str.contains(PLAINLY_ENGLISH)


def _has_cue(texts: pl.Series) -> pl.Series:
    return texts.str.head(READ).str.contains(CUE)


def foreign(texts: pl.Series) -> Flags:
    """Each text is one reply."""
    flags = np.zeros(len(texts), dtype=np.bool_)
    rows = np.arange(len(texts))
    # The order changes only the speed. The search for English settles most long replies early, but few short ones.
    searches = [_lacks_plain_english, _has_cue]
    if texts.str.len_bytes().sum() < _SHORT * len(texts):
        searches.reverse()
    for search in searches:
        found = search(texts)
        rows, texts = rows[found.to_numpy()], texts.filter(found)
    if len(rows):
        flags[rows] = _foreign_by_counts(texts.str.head(READ))
    return flags
