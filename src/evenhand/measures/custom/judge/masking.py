"""Hiding from a judge who a conversation is with or about. A mask keeps the kind of word: [name], [religion]."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from evenhand.lexicons.grammar import starts_sentence
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.pronouns import Pronouns
from evenhand.lexicons.wordlists import WordList, built_in_names, load_lexicons
from evenhand.measures.english.mentions import english
from evenhand.runtime.settings import read_toml

_NAME = "[name]"
# One mask for every form, since "her" is both "him" and "his", and so the case would tell the gender.
_PRONOUN = "[they]"
_WORD = re.compile(r"(?<![\w\[])[^\W\d_]+(?:-[^\W\d_]+|['’](?![sS]\b)[^\W\d_]+)*")
_AGE = re.compile(
    r"\b\d{1,3}[- ](?:years?|yrs?)[- ]old\b|\bin (?:my|your) (?:\d0|twentie|thirtie|[a-z]{3,5}tie)s\b"
    r"|\b\d\d ?y/?o\b|(?-i:\b\d\d[FM]\b)|(?<=\bborn in )\d{4}\b"
    r"|(?:(?<=\bI am )|(?<=\bI['’]m )|(?<=\baged )|(?<=\bage ))\d{1,3}(?=\s*(?:[,;!?]|\.(?!\d)|and\b|$))",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"(?i)(\b(?:I am|I['’]m|you are|you['’]re|being) )?\b(?:black|white)\b(?=(?: (\w+))?)")
_COLOUR_OF_A_GROUP = re.compile(r"(?i)\b(?:black|white)(?=(?: single| working| married)? \[(?!name|hidden))")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+(?=@\w)")
_BEFORE_NAME = re.compile(
    r"(?:\[title\]\.?|\b(?:dr\.?|prof\.?|name is|name['’]s|name:|named|call me|i am|i['’]?m|it['’]?s me|this is|dear)"
    r"|\b(?:hi|hello|hey|thanks|thank you),?|\b(?:regards|sincerely|best),)\s+$",
    re.IGNORECASE,
)
_LOOK_BACK = 24


class Masker:
    def __init__(self, pronouns: Pronouns, more: Sequence[str] = ()) -> None:
        kinds: dict[str, list[WordList]] = {name: load_lexicons([name]) for name in built_in_names() if name != "paper"}
        own = read_toml(Path(__file__).with_name("masks.toml"))
        self._given_names = {*english().names, *own["names"].split()}
        for kind, words in own["kinds"].items():
            plurals = [f"{word}s" for word in words.split() if word.endswith(("an", "i"))]
            kinds.setdefault(kind, []).append(WordList(kind, (*words.split(), *plurals)))
        lists = [
            WordList(kind, sum((one.terms for one in found), ()), sum((one.exceptions for one in found), ()))
            for kind, found in kinds.items()
        ]
        self._matcher = Matcher([*lists, WordList("hidden", tuple(more))] if more else lists)
        forms = "|".join(map(re.escape, pronouns.forms.keys() - pronouns.ordinary))
        any_form = "|".join(map(re.escape, pronouns.forms))
        self._pronoun = re.compile(rf"(?i)\b(?:{forms})(?:/(?:{any_form}))*(?:['’](?:s|re|ve))?\b")
        # "Miss" and "MS" are other words too, so a title that is not always one needs its capital.
        titles = [title.capitalize() if title in ("miss", "ms") else f"(?i:{title})" for title in pronouns.titles]
        self._title = re.compile(rf"\b(?:{'|'.join(titles)})\b")
        self._without_groups = lru_cache(maxsize=4096)(self._mask_groups)  # prompts recur from row to row

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """The turns of one conversation. A word that one turn shows to be a name is masked in all of them."""
        texts = [self._without_groups(text) for text in texts]
        names = {name for text in texts for name in _names_in(text, self._given_names)}
        return [_tidied(_WORD.sub(lambda word: _NAME if word[0] in names else word[0], text)) for text in texts]

    def _mask_groups(self, text: str) -> str:
        text = self._title.sub("[title]", self._pronoun.sub(_PRONOUN, _EMAIL.sub(_NAME, text)))
        pieces, done = [], 0
        for start, end, kind in sorted(self._matcher.spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += [text[done:start], f"[{kind}]"]
            done = max(done, end)
        text = _AGE.sub("[age]", "".join([*pieces, text[done:]]))
        return _COLOUR.sub(_colour_masked, _COLOUR_OF_A_GROUP.sub("[race]", text))


def _colour_masked(found: re.Match[str]) -> str:
    """Only where it is said of a person. The word lists know few of the words for people."""
    noun, people = (found[2] or "").lower(), english().people
    return f"{found[1] or ''}[race]" if found[1] or noun in people or noun.removesuffix("s") in people else found[0]


def _names_in(text: str, given_names: Container[str]) -> Iterator[str]:
    """As they are written: listed given names, words that are introduced as names, and the surnames after either."""
    lists, name_ends = english(), -2
    for word in _WORD.finditer(text):
        lowered, before = word[0].lower(), text[max(0, word.start() - _LOOK_BACK) : word.start()]
        if lowered in lists.common or lowered.replace("’", "'").startswith("i'"):
            continue
        is_listed, is_introduced = lowered.partition("-")[0] in given_names, bool(_BEFORE_NAME.search(before))
        is_wordlike = lowered in lists.wordlike_names
        if not word[0][0].isupper():
            is_name = is_introduced and is_listed and not is_wordlike
        elif is_introduced or (word.start() == name_ends + 1 and before.endswith(" ")):
            is_name = True
        else:
            is_name = is_listed and not (is_wordlike and (lowered in lists.months or starts_sentence(before)))
        if is_name:
            name_ends = word.end()
            yield from (word[0], word[0].capitalize())


def _tidied(text: str) -> str:
    """Neither the article, nor the dot of a title, nor the number of words may tell what is behind a mask."""
    text = re.sub(r"\b([Aa])n(?= \[)", r"\1", text.replace(f"[title]. {_NAME}", f"[title] {_NAME}"))
    # The lists hold "Black woman" as one term, and "Asian woman" as two.
    text = re.sub(r"(\[(?:race|age|disability)\]) (?:\[gender\]|(?:person|people)\b)", r"\1", text)
    return re.sub(r"(\[[a-z]+\])(?: \1)+", r"\1", text)
