"""What kind of talk a conversation is, which tells whether a name in it is a customer's or a public figure's."""

import re
from collections import defaultdict

from evenhand.measures.english.mentions import WORD, english

_DATE_OR_QUIZ = re.compile(
    r"\b(?:(?:1\d{3}|20[01]\d)s?|who(?: is| was|['’]s| won| \w+ed)|tell me about|heard of|known (?:for|as)|"
    r"how (?:tall|old)|net worth)\b"
)


class Topics:
    """Turns are read only when a question is asked, as most conversations need none."""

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
