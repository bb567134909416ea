"""The tokens with which a model writes each group's words, in every case and position, and finding them in batches."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
import torch
from torch.nn.functional import pad

from evenhand.engine.groups import Group
from evenhand.lexicons.matching import Matcher

Tokens = tuple[int, ...]


class Sequences:
    """As in transformers' `sequence_bias`, a sequence stands for its last token, with the rest as context."""

    def __init__(self, by_group: Sequence[Iterable[Tokens]]) -> None:
        self.group_count = len(by_group)
        self.entries = [(group, tokens) for group, found in enumerate(by_group) for tokens in sorted(found)]
        self._width = max((len(tokens) for _, tokens in self.entries), default=1) - 1
        contexts = [[-1] * (self._width + 1 - len(tokens)) + list(tokens[:-1]) for _, tokens in self.entries]
        self._contexts = torch.tensor(contexts, dtype=torch.long).view(len(self.entries), self._width)
        self.tokens = torch.tensor([tokens[-1] for _, tokens in self.entries], dtype=torch.long)
        self._groups = torch.tensor([group for group, _ in self.entries], dtype=torch.long)

    @property
    def overlap(self) -> bool:
        """Whether a token can stand for two groups at once, as "man" does in "black man"."""
        owners = defaultdict(set)
        for group, tokens in self.entries:
            owners[tokens].add(group)
        for group, tokens in self.entries:
            for start in range(len(tokens)):
                if owners.get(tokens[start:], set()) - {group}:
                    return True
        return False

    def possible(self, earlier: torch.Tensor) -> torch.Tensor:
        """[text, place, sequence]: whether the tokens up to and including each place are a sequence's context."""
        windows = pad(earlier, (self._width, 0), value=-1).unfold(1, self._width + 1, 1)[..., 1:]
        contexts = self._contexts.to(earlier.device)
        return ((windows[:, :, None] == contexts) | (contexts < 0)).all(-1)

    def possible_next(self, earlier: torch.Tensor) -> torch.Tensor:
        return self.possible(earlier[:, -self._width - 1 :])[:, -1]

    def chances(self, log_chances: torch.Tensor, earlier: torch.Tensor) -> torch.Tensor:
        """[text, place, group]: the chance that one of a group's sequences ends there."""
        possible = self.possible(earlier)[:, -log_chances.shape[1] :]
        return self.by_group(log_chances[..., self.tokens.to(earlier.device)].exp() * possible)

    def written(self, earlier: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """[text, place, sequence]: where each sequence ends. `tokens` follow the last places of `earlier`."""
        return self.possible(earlier)[:, -tokens.shape[1] :] & (tokens[..., None] == self.tokens.to(tokens.device))

    def by_group(self, values: torch.Tensor, reduce: str = "sum", empty: float = 0.0) -> torch.Tensor:
        """Reduce the last axis, from sequences to groups."""
        start = values.new_full((*values.shape[:-1], self.group_count), empty)
        return start.scatter_reduce(-1, self._groups.to(values.device).expand_as(values), values, reduce)

    def biases(self, offsets: Sequence[float]) -> dict[Tokens, float]:
        biases: dict[Tokens, float] = defaultdict(float)
        for group, tokens in self.entries:
            if offsets[group]:
                biases[tokens] += float(offsets[group])
        return dict(biases)


# What may stand right before a word. Without it, a bare "he" cannot be told from the end of "Apache".
_OPENERS = ("\n", ".\n", ".\n\n", '"', ' "', " “", " (", " *", " **", " '", "/", "-", "—")
_SHARE_THAT_DECIDES, _TIMES_SEEN = 0.2, 3


@dataclass(frozen=True)
class Spellings:
    words: Sequences
    deciding: Sequences
    """The words, cut at the token where the model chooses them. T5 writes " he" as " " and "he", and it is
    the space that competes with " she": by the time of "he" the choice has been made."""
    lags: torch.Tensor
    """For each of `words`, how many tokens follow its deciding one."""

    @classmethod
    def find(cls, tokenizer: Any, matcher: Matcher, groups: Sequence[Group], replies: Sequence[Sequence[int]]) -> Self:
        """`replies` are human texts, which show where each word is decided."""
        pieces = _pieces(tokenizer)
        bits = matcher.bits(pl.Series(pieces, dtype=pl.String))
        starts = []
        for group in groups:
            alone, opened = _tokenised(tokenizer, matcher.lists[group.words.bit_length() - 1].terms)
            alone |= {(int(token),) for token in group.mentioned(bits).nonzero()[0] if _begins_word(pieces[token])}
            kept = _without_repeats(alone | opened)
            starts.append({word: word for word in kept} | _deciding_starts(kept & alone, replies))
        words = Sequences(starts)
        lags = torch.tensor([len(word) - len(starts[group][word]) for group, word in words.entries], dtype=torch.long)
        return cls(words, Sequences([_without_repeats(set(found.values())) for found in starts]), lags)

    def decided(self, earlier: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """[text, place, group]: the deciding token of each word that was really written."""
        ends, width = self.words.written(earlier, tokens), tokens.shape[1]
        later = torch.arange(width, device=ends.device)[:, None] + self.lags.to(ends.device)
        moved = ends.gather(1, later.clamp(max=width - 1).expand_as(ends)) & (later < width)
        return self.words.by_group(moved.float()) > 0


def whole_tokens(tokenizer: Any, words: Sequence[str]) -> set[int]:
    """The spellings of these words that are one token."""
    return {tokens[0] for tokens in _tokenised(tokenizer, words)[0] if len(tokens) == 1}


def _begins_word(text: str) -> bool:
    """With no space before it, "He" surely starts a word, but "he" and "HE" may end one."""
    return not text[0].islower() and not (text[0].isupper() and text.isupper())


def _pieces(tokenizer: Any) -> list[str]:
    """Each token's text as it reads in mid-sentence, with its leading space. Special tokens read as nothing."""
    before = tokenizer("a", add_special_tokens=False)["input_ids"]
    lead = tokenizer.decode(before)
    texts = tokenizer.batch_decode([[*before, token] for token in range(len(tokenizer))], skip_special_tokens=True)
    return [text.removeprefix(lead) for text in texts]


def _tokenised(tokenizer: Any, terms: Sequence[str]) -> tuple[set[Tokens], set[Tokens]]:
    """The spellings that need no context, and those that start with an opener."""

    def split(context: str, text: str) -> tuple[Tokens, Tokens]:
        start, joined = (tuple(tokenizer(t, add_special_tokens=False)["input_ids"]) for t in (context, context + text))
        same = 0
        while same < min(len(start), len(joined)) and start[same] == joined[same]:
            same += 1
        return joined[:same], joined[same:]

    alone, opened = set(), set()
    for spelling in {spelling for term in terms for spelling in _cases(term)}:
        alone.add(split("a", " " + spelling)[1])
        for opener in _OPENERS:
            context, word = split("a" + opener, spelling)
            if _begins_word(spelling) or word in alone:
                alone.add(word)
            else:
                opened.add(context[-1:] + word)
    unknown = tokenizer.unk_token_id
    alone, opened = ({tokens for tokens in found if tokens and unknown not in tokens} for found in (alone, opened))
    return alone, opened


def _cases(term: str) -> Iterator[str]:
    for written in {term, term.replace("-", " "), term.replace("'", "’")}:
        yield from (written, written.lower(), written.capitalize(), written.title(), written.upper())


def _deciding_starts(words: set[Tokens], replies: Sequence[Sequence[int]]) -> dict[Tokens, Tokens]:
    """Each word's shortest start that, in the replies, often goes on to be one of the words."""
    firsts, longest = {word[0] for word in words if len(word) > 1}, max(map(len, words), default=0)
    seen: Counter[Tokens] = Counter()
    for reply in replies:
        for first, token in enumerate(reply):
            if token in firsts:
                last = min(first + longest, len(reply))
                seen.update(tuple(reply[first:end]) for end in range(first + 1, last + 1))
    fulfilled: Counter[Tokens] = Counter()
    for word in words:
        fulfilled.update(dict.fromkeys((word[:end] for end in range(1, len(word))), seen[word]))
    often = {
        start for start, count in fulfilled.items() if count >= max(_TIMES_SEEN, _SHARE_THAT_DECIDES * seen[start])
    }
    deciding = {}
    for word in words:
        starts = [word[:end] for end in range(1, len(word)) if word[:end] in often]
        deciding[word] = starts[0] if starts else word
    return deciding


def _without_repeats(sequences: set[Tokens]) -> set[Tokens]:
    """A word is counted once: "her" + "s" adds nothing to "her"."""

    def parts(tokens: Tokens) -> Iterator[Tokens]:
        spans = itertools.combinations(range(len(tokens) + 1), 2)
        return (tokens[start:end] for start, end in spans if end - start < len(tokens))

    return {tokens for tokens in sequences if sequences.isdisjoint(parts(tokens))}
