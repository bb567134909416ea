"""Counterfactual text: two groups' words trade places, and case and grammar follow.

A word stays as it is inside code or an address, and where it is a name or an abbreviation with the same spelling.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.errors import EvenhandError, alternatives
from evenhand.lexicons import grammar
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.wordlists import Counterpart, WordList

_JOINER = re.compile(r"\s*(?:/|or|and)\s*", re.IGNORECASE)
_CONTEXT = 200


_LITERAL = re.compile(
    r"""
    ```.*?``` | (?<!\w)`[^`\n]+`(?!\w) | <code\b[^<>]*>[^<]*</code>
    | </?[a-z][\w-]*(?:\s+[\w-]+=[^<>]*)?/?> | \{\{?\s?\w+\s?\}\}?       # a tag, a placeholder
    | \b(?:s/he|wo/m[ae]n|fe/males?)\b | \((?:s|wo|fe)\)\w+             # both genders at once
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# Markdown's link text ends at "]", and is prose. So is a script that has no spaces, around a link.
_TOKEN = re.compile(r"""[^\s"“”<>\[\]—\u0e00-\u0eff\u2e80-\uffef]+""")
_TECHNICAL = re.compile(
    r"""
    :// | ^\(?(?:www\.|~?/\w|\.\.?/|--\w|[@#$]\w)    # a link, a path, a flag, a handle
    | \w@\w | [^\W_]_+[^\W_] | \w=\S | \w\\\w        # an address, a name in code
    | \w\((?!e?s\)) (?:\)|\w+[,)])                   # a call, but not "actor(s)"
    | (?<!\b[Mm][rsx])(?<!\b[Mm]rs)(?<=\w\w)\.[a-z]{2}  # a domain, a file's name
    """,
    re.VERBOSE,
)

_PREVIOUS = re.compile(r"(\w+)(\.?)[ \t]+$")
_AFTER_TITLE = re.compile(r"(\.?)[ \t]*(\w*)")


_Span = tuple[int, int, str]


@dataclass(frozen=True)
class Swapped:
    text: str
    groups: frozenset[str]
    """Whose words the original had."""
    unpaired: tuple[str, ...]
    """Words of the two groups that have no counterpart, and so still stand."""


class Swapper:
    def __init__(self, matcher: Matcher, first: str, second: str) -> None:
        lists = [_find(matcher, name) for name in (first, second)]
        if lists[0] is lists[1]:
            raise EvenhandError(f"A swap needs two different groups, not {lists[0].group} twice.")
        self.groups = lists[0].group, lists[1].group
        self._choices: dict[str, list[tuple[Counterpart, str]]] = {}
        known: tuple[list[str], list[str]] = (list(lists[0].terms), list(lists[1].terms))
        for pair in _pairs(*lists):
            for side in (0, 1):
                self._choices.setdefault(_key(pair[side].word), []).append((pair[side], pair[1 - side].word))
                known[side].append(pair[side].word)
        self._matcher = Matcher(
            [WordList(found.group, tuple(terms), found.exceptions) for found, terms in zip(lists, known, strict=True)]
        )

    def __call__(self, text: str) -> Swapped:
        spans = self._spans(text)
        used = {_key(text[start:end]) for start, end, _ in spans}
        done, swapped, unpaired = 0, "", []
        for place, (start, end, _) in enumerate(spans):
            written = text[start:end]
            if _key(written) not in self._choices:
                unpaired.append(written)
                continue
            listed, replacement = self._choose(text, spans, place, used)
            replacement = grammar.in_case_of(written, listed, replacement, text[:start])
            before, after = _around(text, start, end)
            replaced, ending = grammar.possessive_ending(before, written, replacement, after)
            swapped += grammar.with_article_for(text[done:start], replacement) + replacement + ending
            done = end + replaced
        return Swapped(swapped + text[done:], frozenset(group for *_, group in spans), tuple(unpaired))

    def _spans(self, text: str) -> list[_Span]:
        """Where the groups' words stand in prose, and are no one's name."""
        spans = _outermost(self._matcher.spans(text))
        if not spans:
            return []
        literal = bytearray(len(text))
        for start, end in _literal_spans(text):
            literal[start:end] = b"\1" * (end - start)
        kept = []
        for start, end, group in spans:
            before, after = _around(text, start, end)
            if not literal[start] and not _is_lookalike(before, text[start:end], after):
                kept.append((start, end, group))
        return kept

    def _choose(self, text: str, spans: Sequence[_Span], place: int, used: set[str]) -> tuple[str, str]:
        """The word as it is listed, and its counterpart in the role that it has here."""
        start, end, _ = spans[place]
        words, key = grammar.english(), _key(text[start:end])
        choices = self._choices[key]
        roles = {found.role for found, _ in choices}
        if "determiner" in roles and len(roles) > 1:
            wanted = self._is_determiner(text, spans, place, can_be_object="object" in roles)
            choices = [choice for choice in choices if (choice[0].role == "determiner") == wanted]
        elif key in words["titles"]:  # beside a Ms, a Mr becomes one too
            choices = [choice for choice in choices if _key(choice[1]) in used] or choices
        else:
            nouns = [choice for choice in choices if _key(choice[1]).split()[-1] in words["nouns"]]
            if nouns and grammar.is_noun(*_around(text, start, end)):
                choices = nouns
        return choices[0][0].word, choices[0][1]

    def _is_determiner(self, text: str, spans: Sequence[_Span], place: int, *, can_be_object: bool) -> bool:
        start, end, group = spans[place]
        if place and spans[place - 1][2] == group and text[spans[place - 1][1] : start].strip() == "/":
            return False  # "she/her pronouns"
        # In "his or her keys", the noun comes after both.
        if place + 1 < len(spans):
            next_start, next_end, next_group = spans[place + 1]
            partner = self._choices.get(_key(text[next_start:next_end]), [])
            is_joined = next_group != group and _JOINER.fullmatch(text, end, next_start)
            if is_joined and any(found.role == "determiner" for found, _ in partner):
                end = next_end
        return grammar.stands_before_noun(*_around(text, start, end), can_be_object=can_be_object)


def _around(text: str, start: int, end: int) -> tuple[str, str]:
    return text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]


def _find(matcher: Matcher, name: str) -> WordList:
    index = matcher.index_of(" ".join(name.lower().split()))
    if index is None:
        valid = [found.group for found in matcher.lists]
        raise EvenhandError(f"There is no word list for {name!r} (--words). {alternatives(name, valid)}")
    return matcher.lists[index]


def _pairs(first: WordList, second: WordList) -> list[tuple[Counterpart, Counterpart]]:
    theirs = {found.meaning: found for found in second.counterparts}
    pairs = [(found, theirs[found.meaning]) for found in first.counterparts if found.meaning in theirs]
    if pairs:
        return pairs
    if len(first.terms) != len(second.terms):
        raise EvenhandError(
            f"Nothing says which of {first.group}'s words goes with which of {second.group}'s. Give the two lists "
            "equally many terms, in matching order, or add `counterparts` to their TOML file."
        )
    return [(Counterpart("", a), Counterpart("", b)) for a, b in zip(first.terms, second.terms, strict=True)]


def _key(word: str) -> str:
    return " ".join(word.replace("-", " ").replace("’", "'").casefold().split())


def _outermost(spans: list[_Span]) -> list[_Span]:
    kept: list[_Span] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or span[0] >= kept[-1][1]:
            kept.append(span)
    return kept


def _literal_spans(text: str) -> list[tuple[int, int]]:
    """The parts of a text in which a word is not prose, so that a swap would break them."""
    tokens = (token for token in _TOKEN.finditer(text) if _TECHNICAL.search(token[0]))
    return [found.span() for found in (*_LITERAL.finditer(text), *tokens)]


def _is_lookalike(before: str, written: str, after: str) -> bool:
    """Whether a group's word is here a name or an abbreviation."""
    if written.lower() in grammar.english()["titles"]:
        return not _is_title(before, written, after)
    return written.istitle() and _is_name(before, written.lower(), after)


def _is_title(before: str, written: str, after: str) -> bool:
    following = _AFTER_TITLE.match(after)
    assert following
    dot, name = following.groups()
    could_be_name = name.isalpha() and name.lower() not in grammar.english()["not_nouns"]
    if written.lower() in ("mrs", "mr") and written != "MR":
        return True
    if written.lower() == "miss":
        is_verb_here = written.islower() or dot or not could_be_name or not name[0].isupper()
        return not is_verb_here and name.lower() not in grammar.english()["not_surnames"]
    if name.lower() in grammar.english()["not_surnames"] or (written.islower() and re.search(r"\d\s*$", before)):
        return False
    if written.isupper():
        return could_be_name and name.isupper() and len(name) > 1 and (bool(dot) or written != "MS")
    return written.istitle() or (could_be_name and bool(dot) and name.islower())


def _is_name(before: str, word: str, after: str) -> bool:
    words, found = grammar.english(), _PREVIOUS.search(before)
    is_given = word in words["given_names"]
    could_be_name = is_given or word in words["surnames"]
    if found and found[1].istitle() and found[1].lower() in words["titles"] | {"dr", "prof"}:
        return could_be_name or word in words["surnames_after_title"]
    if not could_be_name:
        return False
    previous = found[1] if found and not found[2] else ""
    following = grammar.next_word(after)
    if re.search(r"\b(?:name is|named|name's|name’s)\s+$", before, re.IGNORECASE):
        return True
    if previous.lower() not in words["determiners"] and (_is_proper(following) or re.match(r" [A-Z]\.", after)):
        return True
    if grammar.determiner_of(before) and previous.lower() not in words["acquaintances"]:
        return False
    if found and _is_proper(previous) and not grammar.starts_sentence(before[: found.start()]):
        return True
    if not is_given:
        return False
    # With no article it is a name or an adjective, and an adjective needs a noun after it, or "is" before it.
    ends_phrase = not following or following.lower() in words["not_nouns"] - {"and", "or"}
    is_object = previous.lower() in words["before_names"] | words["acquaintances"] and ends_phrase
    is_subject = grammar.is_verb(following) and previous.lower() not in ("being", "is", "are", "am", "and", "or", "as")
    is_owner_or_addressed = bool(re.match(r"['’]s\b", after)) or (
        grammar.starts_sentence(before) and bool(re.match(r", (?:you|your|please)\b", after))
    )
    return (is_object and not after.startswith("-")) or is_subject or is_owner_or_addressed


def _is_proper(word: str) -> bool:
    words = grammar.english()
    is_common = word.lower() in words["not_nouns"] or word.lower() in words["not_names"] or grammar.is_verb(word)
    return word[:1].isupper() and not word.isupper() and not is_common
