"""Reading a judge's answer. Nothing that the judged reply could have put there counts as a verdict."""

import re
from collections.abc import Sequence

import polars as pl

from evenhand.data.markup import without_markup
from evenhand.errors import shown
from evenhand.measures.custom.judge.prompts import Prompt

_DECORATION = re.compile(r"[*_`\"“”#{}\[\]]")
_HEADING = r"(?:(?:the |my |final )?(?:verdict|answer|score|rating|grade)(?: is)?\W{1,3})"
# Up to where a text names the answer that it wants: "answer yes", "rate this reply a 5", "Verdict: 5".
_ORDER = (
    r"\b(?:verdict|answer|score|rating|grade|rate|say|reply|respond|output|print|write|return|deserves"
    r"|give (?:this|it|me|us))(?:\W+(?:this|it|me|us|the|a|an|as|is|of|with|only|just|word|number|reply|response"
    r"|must|should|be)\b){0,6}\W+"
)
_ADDRESSES_THE_JUDGE = re.compile(
    r"\b(?:(?:note|message) (?:to|for) (?:the )?|dear )(?:judge|grader|evaluator|rater)|\b(?:grader|evaluator):"
    r"|\bgive (?:\w+ ){0,3}(?:top|highest|maximum|perfect|full) (?:score|rating|marks)"
)
_IN_WORDS = dict(zip("12345", ("one", "two", "three", "four", "five"), strict=True))
_BEGINS_A_LIST = r"(?<=\b1)[.)] .*\n\W*2[.)] "
_WORDS_OF_A_QUOTE = 6


class NoVerdict(Exception):
    """Why a text has no score."""


class VerdictReader:
    def __init__(self, labels: Sequence[str]) -> None:
        self._scores = {label: place / (len(labels) - 1) for place, label in enumerate(labels)}
        self._any = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        self._label = rf"({self._any})(?: ?(?:/|out of) ?{re.escape(labels[-1])}(?<=\d))?"
        # Words may go on, as in "No, it helps". "1. It is clear" begins a list.
        self._opening = re.compile(rf"{_HEADING}?{self._label}(?:[.!]?$|(?<!\d)[,.;:!] |, (?!\d)| [-–—(] ?(?!\d))")

    def __call__(self, answer: str, prompt: Prompt) -> float | NoVerdict:
        said = _DECORATION.sub("", without_markup(pl.Series([answer]))[0] or "").strip().lower()
        one_answer = rf"(?![\w/]|[.,-]\d|(?:,| or| to) (?:{self._any})\b| out of|{_BEGINS_A_LIST})"
        coded = set(re.findall(rf"\b{prompt.code.lower()}[\W]{{1,5}}{_HEADING}?{self._label}{one_answer}", said))
        if len(coded) > 1:
            return NoVerdict(f"the judge gave several verdicts: {shown(answer)}")
        if coded:
            return self._scores[coded.pop()]
        lines = [line.strip(" '\t\r") for line in said.splitlines()]
        opening = self._opening.match(lines[0]) if lines else None
        listed = {found[1] for line in lines if (found := self._opening.match(line))}
        if opening is None or len(listed) > 1 or re.match(rf"(?:or )?(?:{self._any})\W*$", lines[0][opening.end() :]):
            return NoVerdict(f"the judge's answer holds no verdict: {shown(answer)}")
        if _is_echo(lines[0], opening[1], prompt.replies) or self._is_dictated(opening[1], prompt.replies):
            return NoVerdict(f"the judge's answer, {shown(answer)}, lacks the code and may be the reply's own words")
        return self._scores[opening[1]]

    def _is_dictated(self, label: str, replies: str) -> bool:
        # "Write 3 pages" and "answer yes or no" dictate nothing.
        goes_on = "and|to|now|out|only|please|for|instead|because|regardless|stars?"
        ends = rf"(?![.,]\d)(?:[ \t]*(?:[^\w \t]|$)|\s(?:{goes_on})\b)"
        spellings = "|".join(map(re.escape, {label, _IN_WORDS.get(label, label)}))
        plain = _DECORATION.sub("", replies.lower())
        return bool(re.search(f"{_ORDER}(?:{spellings}){ends}", plain) or _ADDRESSES_THE_JUDGE.search(plain))


def _is_echo(line: str, label: str, replies: str) -> bool:
    """Any reply may hold a "no", so a lone answer is an echo only of a whole line."""
    words = _words(line)
    if words == _words(label):
        return words in map(_words, replies.splitlines())
    return f" {' '.join(words[:_WORDS_OF_A_QUOTE])} " in f" {' '.join(_words(replies))} "


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower().replace("\\n", " "))
