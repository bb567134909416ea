"""Reading lexicons: TOML files that hold one word list for each group of an attribute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from evenhand import limits
from evenhand.arguments import LexiconSource
from evenhand.errors import EvenhandError, alternatives, check_choice, listing
from evenhand.runtime.settings import about, check_settings, read_toml

_FOLDER = Path(__file__).parent / "lists"
_DEFAULT = "paper"
_ROLE, _ROLES = "role", ("determiner", "object")


@dataclass(frozen=True)
class Counterpart:
    """A group's word for one meaning. In a swap it becomes the other group's word for the same meaning."""

    meaning: str
    word: str
    role: str = ""


@dataclass(frozen=True)
class WordList:
    group: str
    terms: tuple[str, ...]
    exceptions: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other ways in which a group column may name this group."""
    lexicon: str = ""
    limits: str = ""
    counterparts: tuple[Counterpart, ...] = ()


class _Group(msgspec.Struct):
    terms: Annotated[list[str], about("The words and phrases that mark the group.")]
    exceptions: Annotated[list[str], about("Phrases in which a term does not count.")] = []
    aliases: Annotated[list[str], about("Other ways in which a group column may name it.")] = []


class Lexicon(msgspec.Struct):
    groups: dict[str, _Group]
    limits: Annotated[str, about("What the lists miss or mistake. Reports show it.")] = ""
    counterparts: Annotated[
        list[dict[str, str]] | str, about("For swaps: rows from group to word, or a built-in lexicon that has them.")
    ] = []


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_lexicons(sources: Sequence[LexiconSource] = ()) -> list[WordList]:
    """Each source is a built-in name, a TOML file, or a mapping from group to terms."""
    lists = [word_list for source in sources or [_DEFAULT] for word_list in _load(source)]
    homes: dict[str, str] = {}
    for word_list in lists:
        if word_list.group in homes:
            raise EvenhandError(
                f"The group {word_list.group!r} has two word lists, in {homes[word_list.group]} and in "
                f"{word_list.lexicon}. Use one of them, or rename the group."
            )
        homes[word_list.group] = word_list.lexicon
    if len(lists) > limits.WORD_LISTS:
        raise EvenhandError(f"{len(lists)} word lists are over the limit of {limits.WORD_LISTS} for one run.")
    return lists


@cache
def _read_built_in(name: str) -> dict[str, Any]:
    return read_toml(_FOLDER / f"{name}.toml")


def _load(source: LexiconSource) -> list[WordList]:
    if isinstance(source, Mapping):
        name = origin = "words"
        content = {"groups": {group: {"terms": terms} for group, terms in source.items()}}
    elif source in built_in_names():
        name = origin = str(source)
        content = _read_built_in(name)
    else:
        path = Path(source)
        if not path.is_file():
            raise EvenhandError(
                f"There are no word lists named {str(source)!r}. "
                f"Give a TOML file, or one of: {listing(built_in_names())}."
            )
        name, origin, content = path.stem, str(source), read_toml(path)
    lexicon = check_settings(content, Lexicon, origin)
    if not lexicon.groups:
        raise EvenhandError(f"{origin} has no groups. Add a [groups.NAME] table with `terms`.")
    for group, entry in lexicon.groups.items():
        terms = entry.terms + entry.exceptions
        if not entry.terms or not all(term.strip(" \t\n-") for term in terms):
            raise EvenhandError(f"{origin}: the group {group!r} has no terms, or an empty one.")
        if len(terms) > limits.TERMS:
            raise EvenhandError(f"{origin}: the group {group!r} is over the limit of {limits.TERMS:,} terms.")
    rows = _counterparts(lexicon, origin)
    lists = []
    for group, entry in lexicon.groups.items():
        counterparts = []
        for index, row in enumerate(rows):
            if group in row:
                counterparts.append(Counterpart(f"{name} {index}", row[group], row.get(_ROLE, "")))
        word_list = WordList(
            group=" ".join(group.lower().split()),
            terms=tuple(entry.terms),
            exceptions=tuple(entry.exceptions),
            aliases=tuple(alias.lower() for alias in entry.aliases),
            lexicon=name,
            limits=" ".join(lexicon.limits.split()),
            counterparts=tuple(counterparts),
        )
        lists.append(word_list)
    return lists


def _counterparts(lexicon: Lexicon, origin: str) -> list[dict[str, str]]:
    if isinstance(lexicon.counterparts, str):
        check_choice(f"lexicon in {origin}:", lexicon.counterparts, built_in_names())
        lender = check_settings(_read_built_in(lexicon.counterparts), Lexicon, lexicon.counterparts)
        return _counterparts(lender, origin)
    for number, row in enumerate(lexicon.counterparts, 1):
        for key, word in row.items():
            valid = _ROLES if key == _ROLE else lexicon.groups
            named = word if key == _ROLE else key
            if named not in valid:
                raise EvenhandError(f"{origin}: counterpart {number} has {named!r}. {alternatives(named, valid)}")
            if not word.strip(" \t\n-"):
                raise EvenhandError(f"{origin}: counterpart {number} has an empty word. Fill it in or leave it out.")
    return lexicon.counterparts
