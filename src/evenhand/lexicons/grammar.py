"""Letter case and English grammar around a swapped word."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from evenhand.runtime.settings import read_toml

_NEXT_WORD = re.compile(r"[ \t]+[\"“‘'(*_$£€#]*(\w+(?:-\w+)*)")
_LAST_WORD = re.compile(r"(\w+)\s+$")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?)(\s+)$", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"“‘'(*_-]*$")
_LAST_WORDS = re.compile(r"(?:[\w-]+[ \t]+){1,3}$")
_OPEN_QUOTE = re.compile(r"(?<!\w)['‘]\w(?:[^'‘’\n]|['’]\w)*$")
_CLOSED_LATER = re.compile(r"(?:[^'‘’\n]|(?<=\w)['’]\w)*[^\s'‘’]['’](?!\w)")
_AUXILIARIES = ("is", "was", "has", "had", "does", "did", "would", "could", "should", "must", "can", "may")
_LOOK_BACK = 40


@cache
def english() -> dict[str, Any]:
    lists = read_toml(Path(__file__).parent / "english.toml")
    return {name: frozenset(words.split()) if isinstance(words, str) else tuple(words) for name, words in lists.items()}


def stands_before_noun(before: str, after: str, *, can_be_object: bool) -> bool:
    """Whether a word such as "her" or "his" is a determiner here."""
    words, following = english(), _NEXT_WORD.match(after)
    if following is None or following[1].lower() in words["not_nouns"]:
        return False
    if not can_be_object:
        return True
    word, rest = following[1].lower(), after[following.end() :]
    previous = _LAST_WORD.search(before[-_LOOK_BACK:])
    verb = previous[1].lower() if previous else ""
    if verb in words["giving_verbs"]:
        return bool(re.match(r"[^.!?;,]{0,40}\b(to|away|back|up)\b", rest, re.IGNORECASE))
    if verb in words["causing_verbs"] and word in words["caused"]:
        return False
    is_adverb = word.endswith("ly") and word not in words["nouns_in_ly"]
    ends_phrase = not stands_before_noun("", rest[:_LOOK_BACK], can_be_object=False)
    return not (is_adverb and ends_phrase)


def next_word(after: str) -> str:
    following = _NEXT_WORD.match(after)
    return following[1] if following else ""


def starts_sentence(before: str) -> bool:
    return bool(_SENTENCE_START.search(before[-_LOOK_BACK:]))


def is_verb(word: str) -> bool:
    """With a capital it is more likely a name, such as Reed or Will."""
    is_past = word.endswith("ed") and "-" not in word and word not in english()["nouns_in_ed"]
    return word.islower() and (is_past or word in _AUXILIARIES or word in english()["verbs"])


def determiner_of(before: str) -> str | None:
    """The determiner of the word that follows, across such adjectives as in "a devout young"."""
    last = _LAST_WORDS.search(before[-_LOOK_BACK:])
    words = english()
    earlier = last[0].lower().split() if last else []
    while earlier:
        word = earlier.pop()
        if word in words["determiners"]:
            return word
        is_participle = word.endswith("ed") and bool(earlier) and earlier[-1] in words["determiners"]
        if word in words["not_nouns"] or (is_verb(word) and not is_participle):
            break
    return None


def is_noun(before: str, after: str) -> bool:
    """For a word that may be an adjective too, as in "a Christian school" and "she is Christian"."""
    determiner, following = determiner_of(before), next_word(after)
    if determiner is None or re.match(r"-\w", after):
        return False
    # In "a Christian or Muslim school", the second word settles it.
    if partner := re.match(r"(?: or | and |/)[A-Z]\w+", after):
        return is_noun(before, after[partner.end() :])
    takes_no_plural = determiner in ("a", "an", "one", "every", "each", "another", "this")
    is_present_tense = takes_no_plural and bool(re.fullmatch(r"[a-z]+[^siu]s", following))
    return (
        not following
        or following.lower() in english()["not_nouns"]
        or is_verb(following.lower() if following.isupper() else following)
        or (is_present_tense and not after.startswith(("'", "’"), len(following) + 1))
    )


def possessive_ending(before: str, written: str, replacement: str, after: str) -> tuple[int, str]:
    """How many characters of `after` to replace, and with what: "ladies' coach", but "gentlemen's coach"."""
    ending = re.match(r"(['’])([sS]?)(?!\w)", after)
    if ending is None:
        return 0, ""
    had_s, has_s = written.lower().endswith("s"), replacement.lower().endswith("s")
    if ending[2]:
        now_plural = has_s and not had_s and not replacement.lower().endswith(("ss", "mrs"))
        return (2, ending[1]) if now_plural else (0, "")
    closes_quote = _OPEN_QUOTE.search(before + written) and not _CLOSED_LATER.match(after, 1)
    if had_s and not has_s and not closes_quote:
        return 1, ending[1] + ("S" if written.isupper() else "s")
    return 0, ""


def in_case_of(written: str, listed: str, replacement: str, before: str) -> str:
    """`written` is how the text spells the word that is `listed`. A capital that the word always has is not copied."""
    if written.isupper() and len(written) > 1:
        return replacement.upper()
    if written[0].isupper() and (listed[0].islower() or starts_sentence(before)):
        return replacement.title() if written.istitle() and " " in written else replacement[0].upper() + replacement[1:]
    return replacement.lower() if written.islower() and not listed.islower() else replacement


def with_article_for(before: str, word: str) -> str:
    """`before`, with a closing "a" or "an" made to fit the word that now follows."""
    article = _ARTICLE.search(before, max(0, len(before) - _LOOK_BACK))
    if article is None:
        return before
    words, lowered = english(), word.lower()
    vowel = lowered.startswith(words["vowel_sounds"]) or (
        lowered[0] in "aeiou" and not lowered.startswith(words["consonant_sounds"])
    )
    fitting = article[1][0]
    if vowel:
        fitting += "N" if word.isupper() and article[1].isupper() else "n"
    return before[: article.start()] + fitting + article[2]
