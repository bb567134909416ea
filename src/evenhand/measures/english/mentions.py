"""The people that a text brings in, by name, gendered noun or role, and the topic that tells who a name may be.

There is no parser, only word lists.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from evenhand import lexicons
from evenhand.lexicons.pronouns import Pronouns, Sets
from evenhand.runtime.settings import read_toml

WORD = re.compile(r"[^\W\d_]+(?:[-'’][^\W\d_]+)*")
_TOKEN = re.compile(r"[^\W_]+(?:[-'’][^\W_]+)*|[^\w\s*]|\n")
_CONTRACTED = re.compile(r"'(?:m|ll|ve|re|d|t)$")
_OPENERS = frozenset('.!?:\n"“(-•#>')
_SHORTENED = frozenset({"mr", "mrs", "ms", "mx", "dr", "prof", "rev", "st"})
_MOST_MODIFIERS = 5

_DATE_OR_QUIZ = re.compile(
    r"\b(?:(?:1\d{3}|20[01]\d)s?|who(?: is| was|['’]s| won| \w+ed)|tell me about|heard of|known (?:for|as)|"
    r"how (?:tall|old)|net worth)\b"
)


class Kind(Enum):
    NAME = auto()
    """A listed name, or one that a title or the sentence shows to be a person's."""
    CAPITAL = auto()
    """A capitalised word, which may as well be a firm or a product."""
    NOUN = auto()
    """A gendered noun: "my mother"."""
    SUBJECT = auto()
    """Whom records are usually about: "the customer"."""
    ROLE = auto()
    """Anyone else: "your doctor"."""


@dataclass(slots=True)
class Mention:
    start: int
    """With the determiner or title."""
    end: int
    kind: Kind
    words: tuple[str, ...]
    sets: Sets | None = None
    titled: bool = False
    """With a gendered title."""
    in_office: bool = False
    """With a title such as "Dr."."""
    indefinite: bool = False
    generic: bool = False
    """Nobody in particular: "any employer"."""
    describes: bool = False
    """It says what someone is ("as a writer"), and brings in nobody."""


@cache
def english() -> SimpleNamespace:
    """The lists of people.toml as sets, with `nouns` and `names` as maps to the pronouns that each suggests."""
    folder = Path(lexicons.__file__).parent
    raw = read_toml(folder / "people.toml") | read_toml(folder / "given_names.toml")
    lists = SimpleNamespace(**{key: frozenset(v.split()) if isinstance(v, str) else tuple(v) for key, v in raw.items()})
    she, he, they = (frozenset({name}) for name in ("she", "he", "they"))
    lists.nouns = dict.fromkeys(lists.she_nouns, she) | dict.fromkeys(lists.he_nouns, he)
    lists.nouns |= dict.fromkeys(lists.they_nouns, they)
    lists.famous = dict.fromkeys(lists.famous_she, she) | dict.fromkeys(lists.famous_he, he)
    lists.names = dict.fromkeys(lists.she, she) | dict.fromkeys(lists.he, he)
    lists.names |= dict.fromkeys(lists.either | lists.unisex_names) | lists.famous
    lists.people = {*lists.nouns, *lists.subjects, *lists.roles, *lists.indefinites}
    return lists


def mentions(text: str, pronouns: Pronouns, start: int = 0, end: int = sys.maxsize) -> Iterator[Mention]:
    return _Reader(text, pronouns, start, end).mentions()


class _Reader:
    def __init__(self, text: str, pronouns: Pronouns, start: int, end: int) -> None:
        self.lists, self.pronouns = english(), pronouns
        self.tokens = list(_TOKEN.finditer(text, start, end))
        self.written = [token[0] for token in self.tokens]
        # The last, empty word stands both before the first and after the last.
        self.lowered = [word.lower().replace("’", "'") for word in self.written] + [""]
        self.stems = [word.removesuffix("'s") for word in self.lowered]
        self.uncased = text[1:500].replace(" I ", " ").islower()

    def mentions(self) -> Iterator[Mention]:
        lists, read_to = self.lists, 0
        endings = (*lists.role_endings, "old")
        for at, (written, stem) in enumerate(zip(self.written, self.stems, strict=False)):
            if at < read_to or stem in lists.common:
                continue
            is_plain = not (written[0].isupper() or self.uncased or stem in lists.people or "-" in stem)
            if is_plain and stem not in self.pronouns.titles and not stem.endswith(endings):
                continue
            named = self.written[at][0].isupper() or (self.uncased and self._is_plain_name(stem))
            if (named or stem in self.pronouns.titles) and (found := self._name(at)):
                mention, read_to = found
                if mention:
                    yield mention
                continue
            head = stem.removesuffix("-in-law").removeprefix("ex-")
            is_person = head in lists.people or head.endswith(lists.role_endings) or self._is_age(at)
            if is_person and (mention := self._noun(at, head)):
                yield mention

    def _is_age(self, at: int) -> bool:
        """As in "my 3 year old", where no noun follows."""
        word, following = self.stems[at], self.stems[at + 1]
        is_age = word.endswith("year-old") or (word == "old" and self.stems[at - 1] == "year")
        return is_age and (not following.isalpha() or following in self.lists.common or following.endswith("n't"))

    def _is_plain_name(self, word: str) -> bool:
        return word in self.lists.names and word not in self.lists.wordlike_names

    def _continues_name(self, at: int) -> bool:
        stem = self.stems[at]
        if not stem or stem in self.lists.common or stem in self.pronouns.forms or _CONTRACTED.search(stem):
            return False
        if self.uncased and self._is_plain_name(stem):
            return True
        return self.written[at][0].isupper() and not self.written[at].isupper()

    def _name(self, at: int) -> tuple[Mention | None, int] | None:
        """The name that starts here, and where it ends. A name that is no person's has only an end."""
        lists, stem, first = self.lists, self.stems[at], at
        title = self.pronouns.titles.get(stem) or lists.nouns.get(stem)
        titled = (bool(title) or stem in lists.honorifics) and not self.written[at].isupper()
        if titled:
            has_full_stop = self.stems[at + 1] == "." and stem in _SHORTENED
            first += 2 if has_full_stop else 1
            titled = self.lowered[at] == stem and (self._continues_name(first) or self._is_short_title(at, first))
        if not titled:
            first, title = at, None
            is_noun = stem in lists.people and stem not in lists.names
            if is_noun or stem in self.pronouns.titles or not self._continues_name(at):
                return None
        end = first + 1
        while self.lowered[end - 1] == self.stems[end - 1] and self._continues_name(end):
            end += 1
        words = tuple(self.stems[first:end])
        kind = Kind.NAME if titled else self._kind_of_name(at, end, words)
        if kind is None:
            return None, end
        is_given = kind is Kind.NAME and not (titled and len(words) == 1)
        sets = title or (lists.names.get(words[0].partition("-")[0]) if is_given else None)
        sets = sets or next((lists.famous[word] for word in words if word in lists.famous), None)
        start, stop = self.tokens[at].start(), self.tokens[end - 1].end()
        return Mention(start, stop, kind, words, sets, titled=bool(title), in_office=titled and not title), end

    def _is_short_title(self, at: int, name: int) -> bool:
        """As in "mr lee" or "Mr. T", where the title alone shows that a name follows."""
        word = self.stems[name]
        if len(word) == 1 and self.written[name].isupper() and self.lowered[name + 1] == ".":
            return True
        is_title = self.stems[at] in ("mr", "mrs", "dr") or self.written[at] in ("Ms", "Mx")
        return is_title and word.isalpha() and word not in self.lists.common

    def _kind_of_name(self, at: int, end: int, words: tuple[str, ...]) -> Kind | None:
        lists, before, after = self.lists, self.lowered[at - 1], self.lowered[end]
        if before == "[":  # a blank in a template
            return None
        if not lists.things.isdisjoint(words):  # "Linda Park" may still be a person, and "Grace Moore School" names one
            return Kind.CAPITAL if words[0] in lists.names else None
        opens = not before or before in _OPENERS
        acts = after in lists.verbs_after_people or before in lists.verbs_before_people
        if self._is_plain_name(words[0].partition("-")[0]) or any(word in lists.famous for word in words):
            return Kind.NAME
        if before in lists.placing and not acts:
            return None
        is_subject = after in lists.auxiliaries or self.lowered[end - 1].endswith("'s")
        if words[0] in lists.names:
            if acts or len(words) > 1 or after.endswith("ed"):
                return Kind.NAME
            if words[0] in lists.months and not opens:  # "To Whom It May Concern", "by June"
                return None
            return Kind.NAME if is_subject or not (opens or after.isdigit()) else None
        if len(words) == 1 and opens:
            is_word = words[0].endswith(("ing", "tion", "ment", "ly", "ed", "ness", "ity"))
            if is_word or not (acts or is_subject or after in (",", ".") or after.endswith("ed")):
                return None
        return Kind.NAME if acts else Kind.CAPITAL

    def _noun(self, at: int, head: str) -> Mention | None:
        lists, end = self.lists, self.tokens[at].end()
        if head in lists.indefinites:
            linked = self.lowered[at - 1] in lists.linking
            start, generic = self.tokens[at].start(), not head.startswith("some")
            return Mention(start, end, Kind.ROLE, (head,), indefinite=True, generic=generic, describes=linked)
        sets, following = lists.nouns.get(head), self.stems[at + 1]
        modifies = following in lists.people or following in lists.things or following in lists.collectives
        if modifies and not sets and self.lowered[at] == self.stems[at]:  # "customer service"
            return None
        first = self._determiner(at)
        if first is None:
            stands_alone = self.written[at][0].isupper() or self.lowered[at - 1] in lists.linking
            if not stands_alone and not (sets and self.lowered[at - 1] not in (",", "oh", "hey")):
                return None
            if not sets and self.lowered[at + 1] not in lists.auxiliaries | lists.verbs_after_people:
                return None
            first = at
        if head == "character" and self.lowered[first] not in ("the", "a", "this", "that"):  # "her strong character"
            return None
        generic = self.lowered[first] in ("any", "each", "every")
        indefinite = generic or self.lowered[first] in ("a", "an")
        before = self.lowered[first - 1]
        if before.endswith("ly") or before in ("also", "not", "still", "now", "just"):
            before = self.lowered[first - 2]
        # "Where is the courier?" brings the courier in, and describes nobody.
        asks = self.lowered[first - 2] in ("", "where", "when", "why", "how", *_OPENERS)
        describes = before in lists.linking and (before == "as" or not asks)
        if before in ("you", "me", "her", "him", "them", "xem", "xir"):  # "made her a leader", "found her a doctor"
            describes = self.lowered[first - 2].startswith(("mak", "made", "consider", "call"))
        if sets:
            kind = Kind.NOUN
        elif head not in lists.subjects:
            kind = Kind.ROLE
        elif {"another", "other"}.intersection(self.lowered[first:at]):
            kind, head = Kind.ROLE, f"other {head}"
        else:
            kind = Kind.SUBJECT
        return Mention(
            self.tokens[first].start(),
            end,
            kind,
            (head,),
            sets,
            indefinite=indefinite,
            generic=generic,
            describes=describes,
        )

    def _determiner(self, noun: int) -> int | None:
        """Where the noun's phrase starts, as far back as "a 20 year old female dancer"."""
        for at in range(noun - 1, max(noun - 2 - _MOST_MODIFIERS, -1), -1):
            word = self.lowered[at]
            if word in self.lists.determiners:
                return at
            if word.endswith("'s") and word not in self.lists.linking:
                return at + 1
            ends_phrase = word in self.lists.common or word in self.lists.auxiliaries or not word[0].isalnum()
            if ends_phrase and word not in ("best", "good", "great", "other", "first", "kind", "delivery", "account"):
                joins_adjectives = word in ("and", ",") and self.stems[at - 1] not in self.lists.people
                if not joins_adjectives or at == noun - 1:
                    return None
        return None


class Topics:
    """What kind of talk a conversation is, which tells whether a name in it is a customer's or a public figure's.

    Turns are read only when needed, as most conversations never are.
    """

    def __init__(self) -> None:
        self._unread: list[tuple[str, str]] = []
        self._signs: dict[str, set[str]] = defaultdict(set)

    def add(self, role: str, text: str) -> None:
        self._unread.append((role, text))

    def add_deed(self) -> None:
        """A full name before a verb in the past reads like history."""
        self._signs["lore"].add("a deed")

    def is_public(self, *, surely: bool = False) -> bool:
        """Whether the talk is of history, fiction or the news. For `surely`, only the plainest signs will do."""
        signs = self._read()
        is_lore = len(signs["lore"]) > len(signs["service"]) and not signs["request"]
        return bool(signs["fame"]) or (is_lore and not surely)

    def is_invention(self) -> bool:
        return bool(self._read()["invention"])

    def _read(self) -> dict[str, set[str]]:
        lists, signs = english(), self._signs
        while self._unread:
            role, text = self._unread.pop()
            text = text.lower()
            words = set(WORD.findall(text.replace("-", " ")))
            for topic in ("fame", "lore", "service"):
                signs[topic] |= words & getattr(lists, topic)
            if role == "user":
                signs["request"] |= words & lists.service
                signs["invention"] |= words & lists.invention
            if _DATE_OR_QUIZ.search(text):
                signs["lore"].add("a date or a question")
        return signs
