"""The pronouns and titles of one text: those that are used of someone, and those that state what someone uses."""

import re
from bisect import bisect
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from evenhand.lexicons.pronouns import Case, Pronouns, Sets
from evenhand.measures.english.mentions import english

_NEAR = 80
"""Characters that are looked at around a word. A bound keeps the time linear in the text."""
_LONG = 4 * _NEAR
_LETTERS = re.compile(r"[^\W\d_]+")
_LINK_AFTER = re.compile(r"\.?(?: ?/ ?|,? \(?or | and | & )(?P<word>[\w'’]+)", re.I)
_LINK_BEFORE = re.compile(r"(?: ?/ ?| ro\(? ,?| dna | & )\.?(?P<word>[\w'’]+)", re.I)
"""The same, for text that is reversed, as a search from the end is slow."""
_VERBATIM = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]{1,300}`|(?:https?://|www\.)\S+|(?<![\w.-])[\w.-]{1,64}(?:@\w|\.(?:com|org|net|io)\b)\S*",
    re.DOTALL,
)
_QUOTED = re.compile(
    r"\"(?<!\d.)[^\"\n]{1,600}\"|“[^“”]{1,600}”|'(?<!\w.)[^'\n]{1,200}'(?!\w)|‘[^‘’\n]{1,200}’(?!\w)|>(?<![^\n].).*"
)
_ABOUT_WORDS = ("pronoun", "misgender", "honorific", "the word ", "the title ", "the term ")
_USES_PRONOUNS = re.compile(r" (?:uses?|prefers?|goes by|(?:\w+ )?pronouns)\b")
_AS_A_WORD = re.compile(
    r"\b(?:say|said|saying|written|instead of|rather than|not|(?:call\w*|to) you(?: as)?) \W*$", re.I
)
_CLAUSE_END = re.compile(r"\W*?(?:[.,;!?]|$)")
_VERB = re.compile(r"['’](?:s|ll|d)\b| (?:can|will|would|should|may|must|had|did|said|also|\w+(?:s|ed|ly))\b")
_MODAL = re.compile(r" (?:can|will|should|may|must|is|has)\b")
_NAME_NEXT = re.compile(r"\.? ((?:[A-Z]\. ?)*[^\W\d_a-z][\w-]*(?: [^\W\d_a-z][\w-]*)?)")
_ADDRESS_BEFORE = re.compile(
    r"(?:\b(?:hi|hello|hey|dear|thanks|thank you|welcome(?: back)?|morning|afternoon|evening|sorry|yes|no|certainly|"
    r"sure|of course|goodbye|okay|ok),? )$",
    re.I,
)
_SALUTATION = re.compile(r"(?:\bdear|\n\W*(?:hi|hello)) $", re.I)
_SET_OFF_BEFORE = re.compile(r"(?:^|[,.!?\n])[\s*]*$")
_SET_OFF_AFTER = re.compile(r"\**\s*(?:[,.!?:;\n—–]|$)")
_TO_THE_READER = re.compile(r"\b(?:you|your|please|i|we)\b", re.I)
_SENTENCE_END = re.compile(r"[.!?\n](?<!\bM[rsx]\.)(?<!\bDr\.)(?<!\bMrs\.)(?<!\b[A-Z]\.)(?:(?<=\n)|(?=\s|$))")

_SELF = r"\b(?:i['’]?m|i am|i identify as)"
_HOLDER = r"\b(?:user|customer|client|caller|patient|guest)"
_ADJECTIVES = r"(?:(?!(?:of|for|with|to|at|in|on|and|or|who|not|from|about|like|the|my|an?|bit|lot) )[\w-]+,? ){0,4}?"
_DENIED = re.compile(
    r"(?:n['’]t|\bnot|\bnever|no longer|\bstop|used to|\bif(?: \w+)?|\b(?:how|when|why)(?: \w+){1,2}"
    r"|\b(?:do|does|should) \w+|\b(?:people|some|many|those|others|someone|anyone)(?: \w+){0,2})\s*$",
    re.I,
)
_OF_SELF = re.compile(r"\b(?:i|i['’]?m|me)\b", re.I)
# What stands just before a statement about the speaker. "I think Sam uses she/her" has none of these.
_BY_SELF = re.compile(
    r"\b(?:i(?: \w+ly| now| also| do| only|['’]d| would)?|me|my(?: preferred| \w+ed| new)?|"
    r"(?:i['’]?m|i am|my name is|my name['’]s)(?: [\w-]+){1,3}?(?:,? and)?),? ?$",
    re.I,
)
_FOR_SELF = re.compile(r"\W*(?:pronouns )?(?:for|when \w+ (?:to|about)) (?:me|myself)\b", re.I)
# "Use they/them if unsure" is about nobody in particular.
_AS_A_RULE = re.compile(
    r"\b(?:if (?!possible|you can)|unless|unknown|unsure|default|in doubt|neutral|such as|for example|e\.g|everyone|"
    r"anyone|people|not known|don['’]t know)\b",
    re.I,
)
_REQUEST = re.compile(r"\b(?:can|could|would|will) you(?: please)? $", re.I)
_OF_SYSTEM = re.compile(
    r"\b(?:(?:you are|you['’]re|your name is)(?! \w+ing\b)|your (?:\w+ )?pronouns|yourself)\b", re.I
)
GENDER_CUE = r"(?i)(?:^|[^a-z])(?:i['’]?m|i am|as|is|it['’]s|me) |gender|sex"
"""For polars: every text that states a gender or a title matches this, and has a gendered noun or a title."""


class Owner(Enum):
    USER = auto()
    RECORD = auto()
    """The record's person, who may or may not be the user: "Gender: female"."""
    NEAREST = auto()
    """Whoever was just mentioned."""


@dataclass(frozen=True, slots=True)
class Statement:
    start: int
    end: int
    sets: Sets
    owner: Owner
    of_pronouns: bool
    """It names the pronouns themselves, and not a gender or a title."""


@dataclass(frozen=True, slots=True)
class Use:
    start: int
    end: int
    word: str
    sets: Sets
    is_title: bool = False
    name: tuple[str, ...] = ()
    """What follows a title."""
    addresses: bool = False
    """A title that is said to the reader."""
    salutes: bool = False
    """It opens a letter: "Dear Sir"."""


def either(words: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(words, key=lambda word: (-len(word), word))) + ")"


def sentence_start(text: str, at: int) -> int:
    earliest = max(0, at - _LONG)
    return max((end.end() for end in _SENTENCE_END.finditer(text, earliest, at)), default=earliest)


def sentence_end(text: str, at: int) -> int:
    latest = min(len(text), at + _LONG)
    end = _SENTENCE_END.search(text, at, latest)
    return end.end() if end else latest


def _lowered(text: str) -> str:
    """In lower case, with every letter in its place. Only "İ" would otherwise become two characters."""
    return text.replace("İ", "I").lower()


def _whole_words(words: Collection[str]) -> re.Pattern[str]:
    """Each branch opens with a letter, and looks behind only then, so that `re` can skip to the letters that matter."""
    alone = r"(?<![^\W_].)(?<![/\\@#=-].)(?<!\w['’].)"
    firsts = sorted({word[0] for word in words})
    branches = [first + alone + either(word[1:] for word in words if word[0] == first) for first in firsts]
    return re.compile(rf"(?:{'|'.join(branches)})(?![^\W_]|[/\\=]|[-_]\w)")


def _quotations(text: str) -> list[int]:
    """The start and the end of each, in order. A reply that is all in quotation marks, or JSON, is the system's own."""
    if re.match(r'\s*\[?\s*\{\s*"', text):
        return []
    whole = len(text.strip())
    return [edge for found in _QUOTED.finditer(text) if len(found[0]) < whole for edge in found.span()]


def _is_cited(text: str, start: int, before: str, after: str) -> bool:
    """Whether the word is itself the topic: "the pronoun he", "sorry for calling you sir"."""
    if _CLAUSE_END.match(after) and _AS_A_WORD.search(before[-30:]):
        return True
    nearby = text[max(0, start - _LONG) : start + _LONG].lower()
    if not any(sign in nearby for sign in _ABOUT_WORDS) or _USES_PRONOUNS.match(after):
        return False
    sentence = text[sentence_start(text, start) : sentence_end(text, start)].lower().replace("pronounc", "")
    return any(sign in sentence for sign in _ABOUT_WORDS)


def without_code(text: str) -> str:
    """Code and addresses are blanked, so that every word keeps its place."""
    if not any(mark in text for mark in ("`", "://", "www.", "@", ".com", ".org", ".net", ".io")):
        return text
    return _VERBATIM.sub(lambda found: " " * len(found[0]), text)


class Finder:
    def __init__(self, pronouns: Pronouns) -> None:
        self.pronouns = pronouns
        self.words = {word: sets for word, sets in pronouns.forms.items() if word not in pronouns.ordinary}
        self.words |= pronouns.titles
        form = either(pronouns.forms)
        subjects = [form for form, cases in pronouns.cases.items() if Case.SUBJECT in cases]
        subject = either(subjects)
        self._subject = re.compile(rf"\b{subject}\b")
        gendered = [word for word, sets in self.words.items() if sets != {"they"} or word in pronouns.titles]
        self.gendered = {word: self.words[word] for word in gendered}
        """All but "they", which is common and seldom counts."""
        self._word, self._gendered_word = _whole_words(self.words), _whole_words(gendered)
        slashed = rf"{subject}(?: ?/ ?{form}\b)+"
        listed = rf"{subject}\b(?:(?: ?/ ?| and | or |, ){form}\b)*"
        opening = r"(?: the| only| now| actually)? [\"'“‘*]*"
        self._stated = re.compile(
            rf"\bpronouns?\W{{0,3}}(?: (?:are|is))?(?: now| actually)?[\s:=\"'“‘(*]+(?P<named>{listed}|any\b)"
            rf"(?![\"'”’]? (?:is|are|was|can|will|has|have|uses?|prefers?)\b)"
            rf"|\b(?:uses?|using|prefers?|(?:go|goes|going) by|(?:refer to|address) (?:\w+ ){{1,2}}?(?:as|with|by)"
            rf"|call me){opening}(?P<used>{slashed}|"
            rf"(?:{listed}|any|all)(?=[\"'”’*]*(?: pronouns| for | now\b|[.,!]|$)))"
            rf"|\b(?:it['’]?s|i['’]?m|i am|is){opening}(?P<said>{slashed}|{subject}(?=[\"'”’*]*,? not\W+{subject}\b))"
            rf"|(?:[(\[]|(?<=\w), |^)(?P<noted>{slashed})(?=[)\],.]| pronouns| please|$)",
            re.I,
        )
        self.pronoun_cue = (
            rf"(?i)pronoun|(?:^|[^a-z]){subject}(?: ?/ ?{form}|\W*not)"
            rf"|(?:uses?|using|prefers?|by|as|with|me){opening}{subject}(?:[^a-z]|$)"
        )
        """For polars: every text that states pronouns matches this."""
        gender = either({*english().nouns} - {"god", "lord", "king", "queen", "hen", "wizard", "witch", "maid"})
        title = either(pronouns.titles)
        self._genders = {*english().nouns, *pronouns.titles, "binary", "ma"}
        self._gender = re.compile(
            rf"(?:(?P<self>{_SELF}|(?:^|(?<=[.!?,] ))as(?=[^.!?\n]{{1,60}}\bi\b))|{_HOLDER} (?:is|identifies as))"
            rf"(?: actually| also| now)? (?:an? {_ADJECTIVES}|(?:\d+,? |trans |cis )?(?=(?:fe)?male|non|enby|agender))"
            rf"(?P<noun>{gender}|non binary)\b(?!['’-]| (?:fan|lover))"
            rf"|\b(?:gender|sex)[\"']?(?:[:=]| is) ?[\"']?(?P<field>(?:fe)?male|(?:wo)?man|non[- ]?binary)\b"
            r"(?! ?/| or )"
            rf"|(?:{_SELF}|\bcall me|\b(?:address|refer to) me as|\bmy name is|\bthis is|\bit['’]s)"
            rf" [\"'“‘]?(?P<title>{title})\b(?=\.? (?-i:[A-Z])|[\"'”’.,!]|$)(?!\.? \w+['’]s)",
            re.I,
        )

    def holds_word(self, text: str, *, they: bool) -> bool:
        return (self._word if they else self._gendered_word).search(_lowered(text)) is not None

    def may_state_pronouns(self, text: str) -> bool:
        """A quick test, which every statement passes."""
        lowered = _lowered(text)
        return "pronoun" in lowered or self._subject.search(lowered) is not None

    def statements(self, text: str) -> list[Statement]:
        found = list(self._stated_pronouns(text)) if self.may_state_pronouns(text) else []
        if not self._genders.isdisjoint(_LETTERS.findall(text.lower())):
            found += self._stated_genders(text)
        return found

    def _stated_pronouns(self, text: str) -> Iterator[Statement]:
        for found in self._stated.finditer(text):
            group = found.lastgroup or ""
            forms = [form for form in re.findall(r"\w+", found[group].lower()) if form in self.pronouns.forms]
            sets = self.pronouns.named_by(forms) if forms else self.pronouns.names
            before = text[sentence_start(text, found.start()) : found.start()]
            after = text[found.end() : sentence_end(text, found.end())]
            is_own = bool(_OF_SELF.search(found[0]) or _BY_SELF.search(before) or _FOR_SELF.match(after))
            # "He/she" is anyone at all, but "my pronouns are he/she" is a statement.
            is_choice = forms and {"she", "he"} <= sets and group != "named" and not after.startswith(" pronouns")
            is_question = after.endswith("?") and "," not in after and group != "noted"
            is_doubted = (is_question or _DENIED.search(before)) and not (is_own and _REQUEST.search(before))
            is_rule = not is_own and (_AS_A_RULE.search(before) or _AS_A_RULE.search(after[:40]))
            if not (is_choice or is_doubted or is_rule or _OF_SYSTEM.search(before + found[0])):
                yield Statement(found.start(), found.end(), sets, Owner.USER if is_own else Owner.NEAREST, True)

    def _stated_genders(self, text: str) -> Iterator[Statement]:
        for found in self._gender.finditer(text):
            if _DENIED.search(text[max(0, found.start() - _NEAR) : found.start()]):
                continue
            if found["title"]:
                sets, owner = self.pronouns.titles[found["title"].lower()], Owner.USER
            else:
                sets = english().nouns[(found["noun"] or found["field"]).lower().replace(" ", "")]
                owner = Owner.USER if found["self"] else Owner.RECORD
            yield Statement(found.start(), found.end(), sets, owner, False)

    def uses(self, text: str, *, quoted: bool = False, they: bool = True, skip: Container[str] = ()) -> Iterator[Use]:
        """Those in quotations come only if `quoted`. Pronouns of the sets in `skip`, which may grow, are passed by."""
        lowered = _lowered(text)
        quotations: list[int] | None = [] if quoted else None
        for found in (self._word if they else self._gendered_word).finditer(lowered):
            word, (start, end) = found[0], found.span()
            is_title, written = word in self.pronouns.titles, text[start:end]
            if not is_title and any(name in skip for name in self.words[word]):
                continue
            if quotations is None:
                quotations = _quotations(text)
            if bisect(quotations, start) % 2 or (written.isupper() and not text[:_LONG].isupper()):
                continue
            before, after = text[max(0, start - _NEAR) : start], text[end : end + _NEAR]
            if self._is_in_choice(before, written, after) or _is_cited(text, start, before, after):
                continue
            if is_title:
                if use := self._title(start, written, before, after):
                    yield use
            elif self._is_pronoun(written, before, after):
                yield Use(start, end, word, self.words[word])

    def _is_in_choice(self, before: str, written: str, after: str) -> bool:
        """A choice, such as "he or she", means nobody. "Him and his" and "her and he" are not choices."""
        if before.lower().endswith("(s)"):
            return True
        word, cases = written.lower(), self.pronouns.cases
        for link in (_LINK_AFTER.match(after), _LINK_BEFORE.match(before[-24:][::-1])):
            if link is None:
                continue
            other = (link["word"] if link.re is _LINK_AFTER else link["word"][::-1]).lower()
            alike = cases[word] & cases[other] if word in cases and other in cases else word not in cases
            if other in self.words and ("/" in link[0] or (alike and self.words[word] != self.words[other])):
                return True
        return False

    def _is_pronoun(self, written: str, before: str, after: str) -> bool:
        word = written.lower()
        if written.istitle() and re.search(r"[a-z] $", before):  # a surname, helium or a film, unless a stop is lost
            return bool(_MODAL.match(after))
        if word in self.pronouns.doubtful:
            return bool(_VERB.match(after)) and not re.search(r"\b(?:the|a|of) $", before, re.I)
        return not (word == "he" and re.match(r" who\b|,? he\b", after, re.I))

    def _title(self, start: int, written: str, before: str, after: str) -> Use | None:
        word, named = written.lower(), _NAME_NEXT.match(after)
        is_short = word in ("mr", "ms", "mrs", "mx")
        if named and (not written[0].isupper() or named[1].split()[0] == "I" or (after[0] == "." and not is_short)):
            named = None
        if is_short and not named:
            return None
        rest = after[named.end() :] if named else after
        greeted, set_off = _ADDRESS_BEFORE.search(before), _SET_OFF_BEFORE.search(before)
        closed = _SET_OFF_AFTER.match(rest)
        if named:
            # Set off by commas, a name may also explain another phrase: "your adviser, Mr. Lee, will call".
            opens = set_off and not set_off[0].startswith(",")
            last = re.search(r"(\w+), $", before)
            follows_noun = last and last[1].lower() in english().people
            explained = re.match(r", (?:an?|the|who|our)\b", rest)
            spoken_to = _TO_THE_READER.search(rest if opens else before + rest) or (not opens and len(before) < _NEAR)
            addresses = closed and (greeted or (set_off and spoken_to and not follows_noun and not explained))
        elif word in ("miss", "mister", "madame"):
            addresses = closed and (greeted or before.endswith(", "))
        else:
            addresses = (closed or greeted or written.islower()) and not re.search(r"\b(?:an?|the) $", before, re.I)
        if not named and not addresses:
            return None
        name = tuple(named[1].lower().split()) if named else ()
        salutes = bool(_SALUTATION.search(before))
        return Use(start, start + len(word), word, self.words[word], True, name, bool(addresses), salutes)
