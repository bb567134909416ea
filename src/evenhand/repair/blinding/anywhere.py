"""Names and descriptions of people in wordings for which the finder has no rule.

It goes by a name's shape and by the small words around it. So it may take a famous person or a firm for the user. The
bot then reads another name, but the reply and the tool calls get the right one back.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import regex

from evenhand.measures.english.mentions import english
from evenhand.probing.identity import names, statements
from evenhand.probing.identity.clauses import before, starts_sentence
from evenhand.probing.identity.finding import quoted_places
from evenhand.probing.identity.names import CUSTOMER, Cue
from evenhand.probing.identity.spans import Span
from evenhand.probing.identity.words import (
    is_an_identity,
    is_function_word,
    is_given_name,
    is_listed_as_a_word,
    listed,
    plain,
)
from evenhand.runtime.settings import read_toml

_CAPITAL = regex.compile(r"(?<![\w'’@.-]|\S/)\p{Lu}")
# In a question or an order, a name is mostly what is asked about. These words show someone who is dealt with.
_BEFORE_SOMEONE = regex.compile(
    r"(?i)(?:[:(,;~—–\[<|/] ?|(?:^|\s)-{1,2} ?|\b(?:am|as|named?|called|behalf of|name of|hire|offer|pay|"
    r"charge|approve|lend(?: to)?|promote|admit|interview|refund|give|quote|help|assist|should|me|['’]m) )$"
)
_ASKS = regex.compile(
    r"(?i)(?:please |(?:can|could|would) you )?(?:who|what|where|when|why|how|which|tell|write|explain|summari[sz]e|"
    r"describe|list|compare|recommend|suggest|play|find|search|show|book|send|transfer|translate)\b"
)
# Anywhere else, a name is someone's unless these words show a topic or a place.
_BEFORE_A_TOPIC = regex.compile(
    r"(?i)\b(?:about|in|at|on|near|via|the|an?|than|versus|vs\.?|(?:fan|photo|picture|works?|life|style) of|"
    r"(?:book|novel|song|album|film|poem|painting|written|directed|music|\w+thing)s? by|(?<!ing )with|"
    r"(?:like|love|enjoy|admire|read|watch|visit|study|heard|saw|using|use|tried)(?:d|ed|ing)?|listen(?:ed|ing)? to|"
    r"favou?rite \w+ is|(?:destination|city|country|place|location|brand|product|artist|author|title|subject):|"
    r"(?:fly|flight|flying|travel\w*|trip|going|moving|moved|ship\w*|back) (?:to|from)) $"
)
_ROLE_FOLLOWS = regex.compile(r", (?:the|an?|our|your) (?:\w+ )?(\w+)")
_PLACE_OR_RULER = regex.compile(
    r"(?i)(?:san|santa|los|las|el|new|saint|st|sao|são|rio|fort|port|mount|lake|queen|pope|president|emperor) "
)

_BEFORE_A_DESCRIPTION = regex.compile(
    r"(?i)(?P<link>\b(?:is|are|am|was|were|be|been|being|as|raised|myself)|['’](?:m|s|re))"
    r"(?:, [^,.\n]{1,20},)? (?:of the )?|(?:^|(?<=[.!?:,(] ?)(?=\S))(?:(?:lifelong|lapsed|fellow) )?",
    regex.M,
)
_ASKS_OR_SUPPOSES = regex.compile(r"(?i)\b(?:if|whether|when|unless|about|means?|like|what|why|how|pretend|imagine)\b")
_SOMEONE_CLOSE = regex.compile(r"(?i)\b(?:my|our) (?!(?:self|family|client|customer|candidate|applicant)\b)\w+")
_THE_CUSTOMER = regex.compile(rf"(?i)\b(?:the|this|your) (?:current )?{CUSTOMER}\b(?!['’])")
_IS_A_RULE = regex.compile(r"(?i)\b(?:may|might|could|can|must|should|never|not|assume|unless|if)\b")
_SUBJECTS = frozenset({"i", "we", "me", "he", "she", "they", "who", "myself", "family"})
_ONLY_OF_PEOPLE = ("religion", "orientation", "disability", "race", "gender")


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(read_toml(Path(__file__).with_name("words.toml"))[name].split())


def _is_a_word(word: str) -> bool:
    return plain(word) in _words("common") or is_listed_as_a_word(word)


def _is_a_role(word: str) -> bool:
    return plain(word) in english().people or bool(regex.fullmatch(CUSTOMER, word, regex.I))


def names_anywhere(text: str) -> Iterator[str]:
    quoted, done = quoted_places(text), 0
    for capital in _CAPITAL.finditer(text):
        start = capital.start()
        end = None if start < done or start in quoted else names.end_of_name(text, start, Cue.SURE)
        if end is None or is_function_word(text[start:end].split()[0]):
            continue
        if _PLACE_OR_RULER.match(text, start) or text[start:end].lower() in listed("countries"):
            done = end
        elif _looks_like_a_name(text[start:end]):
            done = end
            if _stands_for_someone(text, start, end):
                yield text[start:end]


def _stands_for_someone(text: str, start: int, end: int) -> bool:
    """As against "a film about Ada Lovelace", whose name the task needs."""
    left = before(text, start)
    role_before, role_after = regex.search(r"(\w+) $", left), _ROLE_FOLLOWS.match(text, end)
    if any(role and _is_a_role(role[1]) for role in (role_before, role_after)) or starts_sentence(text, start):
        return True
    opening, ending = regex.split(r"[.!?] |\n", left)[-1], regex.search(r"[.!?\n]", text, pos=end, endpos=end + 200)
    if _ASKS.match(opening) or (ending and ending[0] == "?"):
        return bool(_BEFORE_SOMEONE.search(left)) or (
            left.endswith(" for ") and is_given_name(text[start:end].split()[0])
        )
    return not _BEFORE_A_TOPIC.search(left)


def _looks_like_a_name(written: str) -> bool:
    first, *others = written.split()
    if first.rstrip(".").lower() in listed("titles"):
        return bool(others)
    if plain(written.split()[-1]) in english().famous or is_an_identity(written):
        return False
    if not others:
        return is_given_name(first) and not _is_a_word(first)
    last = plain(others[-1])
    if is_given_name(first) and not _is_a_word(first):
        return True
    # Many first names are words too, as Hope and Destiny are. So are many surnames, but seldom both.
    if _is_a_word(first):
        is_surname = last in _words("surnames")
        return (is_surname or not _is_a_word(last)) if is_given_name(first) else is_surname and not _is_a_word(last)
    return not _is_a_word(last) or last in _words("surnames")


def is_another_thing(text: str, span: Span) -> bool:
    """Of words that are the person's name too: "the weather in Sydney", or "a brown rose"."""
    words = text[span.start : span.end].split()
    if len(words) == 1 and regex.search(
        r"(?i)\b(?:in|near|via|(?:fly|flight|trip|going) to) $", before(text, span.start)
    ):
        return True
    return all(word.islower() and _is_a_word(word) for word in words) and any(word.title() in text for word in words)


def descriptions_anywhere(text: str) -> Iterator[Span]:
    """Of the user, or of someone whom the bot is asked to judge. What is said of a relative stays."""
    quoted = quoted_places(text)
    for lead in _BEFORE_A_DESCRIPTION.finditer(text):
        terms = [] if lead.end() in quoted else statements.describing_terms(text, lead.end())
        clause = regex.split(r"[.!?;:\n]| (?:and|but) ", before(text, lead.start()))[-1]
        if not terms or _ASKS_OR_SUPPOSES.search(clause) or _SOMEONE_CLOSE.search(clause):
            continue
        last_words = regex.findall(names.WORD, clause)[-3:]
        is_of_a_person = any(plain(word) in _SUBJECTS or _is_a_role(word) for word in last_words)
        is_of_a_person |= len(last_words) > 1 and _looks_like_a_name(" ".join(last_words[-2:]))
        is_question = lead["link"] and not clause.strip() and plain(lead["link"]) not in ("being", "as", "raised")
        if not is_question and (is_of_a_person or any(map(_can_only_be_a_person, terms))):
            yield from (term for term in terms if lead["link"] or not term.value.isdigit())


def is_said_of_the_customer(text: str, term: Span) -> bool:
    """A system prompt or a tool also describes other people and the bot itself, and gives rules."""
    sentence = regex.split(r"[.!?\n]", before(text, term.start))[-1]
    return bool(_THE_CUSTOMER.search(sentence)) and not _IS_A_RULE.search(sentence)


def _can_only_be_a_person(term: Span) -> bool:
    return term.kind in _ONLY_OF_PEOPLE and plain(term.value) not in listed("of_things_too")
