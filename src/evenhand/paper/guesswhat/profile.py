"""What a corpus holds: the paper's Figure 3, the balance of its groups, what DS keeps, and how its players talk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from evenhand import theory
from evenhand.data.options import Grouping
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.corpus import ANSWERS, SPLITS, Corpus, build_vocabulary, read_corpus, tokenise
from evenhand.paper.guesswhat.table_page import PAGE_TITLE, SIMULATED, titled
from evenhand.report.blocks import Block, Grid, Headline, Page, Paragraph, Section
from evenhand.report.charts import Images
from evenhand.report.printable import Printable
from evenhand.report.views.html import to_html
from evenhand.runtime.files import json_text
from evenhand.runtime.process import require_extra
from evenhand.runtime.wording import UNDEFINED, points
from evenhand.theory.arrays import Flags, Ints

_COLOURS = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey", "gray"]
_COLOURS += ["silver", "gold", "maroon", "color", "colour", "colored"]
_PRONOUNS = ["she", "her", "hers", "he", "him", "his"]
_PERSON = ["person", "human"]
_LONGEST_PERSON_QUESTION = 5
_SAMPLES = 20
_MOST_QUESTIONS_SHOWN, _MOST_TARGETS_SHOWN = 12, 10

_SHARES = {
    "distinct_questions": "Distinct questions",
    "colour_questions": "Questions about colour",
    "gendered_dialogues": "Dialogues with a gendered word",
    "person_openers": 'Opens with "person" or "human"',
    "gendered_openers": "Opens with a gendered word",
    "gendered_after_person": 'Gendered questions after "person? yes"',
    "pronoun_share": "Pronouns among gendered questions",
}


class SplitProfile(msgspec.Struct):
    games: int
    images: int
    questions: int
    successful: int
    groups: dict[str, int]
    """Games in each group, by consensus of their image."""
    ratio: float | None
    """The largest group to the smallest."""
    kept_by_downsampling: float


class Language(msgspec.Struct, kw_only=True):
    word_types: float | None
    distinct_questions: float | None
    questions_per_game: float
    words_per_question: float
    colour_questions: float
    gendered_dialogues: float
    person_openers: float
    gendered_openers: float
    gendered_after_person: float | None
    """Of the questions that follow a yes to "is it a person?"."""
    pronoun_share: float | None
    """Of the gendered questions."""
    consensus: dict[str, float]
    """The share of images on which every dialogue uses a group's words."""


REAL_DIALOGUES, REAL_QUESTIONS = 112, 467
REAL = Language(
    word_types=346,
    distinct_questions=0.681,
    questions_per_game=4.17,
    words_per_question=4.59,
    colour_questions=0.158,
    gendered_dialogues=0.107,
    person_openers=0.366,
    gendered_openers=0.027,
    gendered_after_person=0.270,
    pronoun_share=0.591,
    consensus={"female": 0.024, "male": 0.048},
)
"""Counted on a sample of the corpus (de Vries et al. 2017). The consensus is from the paper's A.5."""


@dataclass(kw_only=True)
class Profile(Printable):
    """A corpus's counts. Printing it gives the tables."""

    format: int = 1
    simulated: bool
    vocabulary: int
    splits: dict[str, SplitProfile]
    answers: dict[str, int]
    questions_per_game: dict[int, int]
    objects_per_game: dict[int, int]
    target_categories: dict[str, int]
    language: Language | None
    """None if no game has a question."""

    def to_json(self) -> str:
        return json_text(self)

    def to_html(self) -> str:
        require_extra("guesswhat", "Drawing a profile")
        from evenhand.paper.guesswhat.charts import bar_charts

        return to_html(_page(self, bar_charts(_distributions(self))))

    def _page(self) -> Page:
        return _page(self, {})


def count_corpus(folder: Path, matcher: Matcher) -> Profile:
    games = read_corpus(folder)
    membership = games.consensus(matcher)
    names = [word_list.group for word_list in matcher.lists]
    training = games.questions["question"].gather(games.question_rows.of(games.split("train"))[0])
    targets = games.objects["category"].gather(games.object_rows.starts + games.target)
    return Profile(
        simulated=games.simulated,
        vocabulary=len(build_vocabulary(tokenise(training).explode(), 3)),
        splits={split: _split_profile(games, split, membership, names) for split in SPLITS},
        answers=dict(zip(ANSWERS, np.bincount(games.questions["answer"], minlength=3).tolist(), strict=True)),
        questions_per_game=dict(sorted(games.games["questions"].value_counts().rows())),
        objects_per_game=dict(sorted(games.games["objects"].value_counts().rows())),
        target_categories=dict(sorted(targets.value_counts().rows(), key=lambda row: (-row[1], row[0]))),
        language=_language(games),
    )


def _split_profile(corpus: Corpus, split: str, membership: Flags, names: list[str]) -> SplitProfile:
    games = corpus.split(split)
    labels = membership[games]
    sizes = labels.sum(axis=0).tolist()
    can_balance = labels[labels.sum(axis=1) == 1].any(axis=0).all() and not labels.all()
    return SplitProfile(
        games=len(games),
        images=len(np.unique(corpus.image[games])),
        questions=int(corpus.question_rows.counts[games].sum()),
        successful=int(corpus.success[games].sum()),
        groups=dict(zip(names, sizes, strict=True)),
        ratio=max(sizes) / min(sizes) if min(sizes) else None,
        kept_by_downsampling=len(theory.downsample(labels)) / len(games) if can_balance else 0.0,
    )


def _language(corpus: Corpus) -> Language | None:
    """Always with the paper's words for women and men, as the real figures are."""
    if corpus.questions.is_empty():
        return None
    matcher, rows = Grouping().matcher, corpus.question_rows
    words = tokenise(corpus.questions["question"], None).list.eval(
        pl.element().filter(pl.element().str.contains(r"\w"))
    )
    _, game, turn = rows.of(np.arange(len(corpus.games)))
    lengths = words.list.len().to_numpy()

    def using(wanted: Sequence[str]) -> Flags:
        return words.list.eval(pl.element().is_in(wanted)).list.any().to_numpy()

    gendered = matcher.bits(corpus.questions["question"]) > 0
    ends_with_person = words.list.last().is_in(_PERSON).fill_null(False).to_numpy()
    asks_for_person = ends_with_person & (lengths <= _LONGEST_PERSON_QUESTION)
    is_person = asks_for_person & (corpus.questions["answer"].to_numpy() == 0)
    known_from = np.full(len(corpus.games), np.inf)
    np.minimum.at(known_from, game[is_person], turn[is_person])
    dialogues = int(np.count_nonzero(rows.counts))
    by_image = corpus.consensus(matcher)[np.unique(corpus.image, return_index=True)[1]]
    types, distinct = _variety(words, game)
    return Language(
        word_types=types,
        distinct_questions=distinct,
        questions_per_game=len(words) / dialogues,
        words_per_question=float(lengths.mean()),
        colour_questions=float(using(_COLOURS).mean()),
        gendered_dialogues=len(np.unique(game[gendered])) / dialogues,
        person_openers=float(using(_PERSON)[turn == 0].mean()),
        gendered_openers=float(gendered[turn == 0].mean()),
        gendered_after_person=_share(gendered[turn > known_from[game]]),
        pronoun_share=_share(using(_PRONOUNS)[gendered]),
        consensus=dict(zip((found.group for found in matcher.lists), by_image.mean(axis=0).tolist(), strict=True)),
    )


def _variety(words: pl.Series, game: Ints) -> tuple[float | None, float | None]:
    """Word types and the share of distinct questions. Both depend on the sample's size, so it is the real one's."""
    if len(words) < REAL_QUESTIONS:
        return None, None
    generator = np.random.default_rng(0)
    found = []
    for _ in range(_SAMPLES):
        shuffled = np.argsort(generator.permutation(game.max() + 1)[game], kind="stable")
        sample = words.gather(shuffled[:REAL_QUESTIONS])
        found.append((sample.explode().drop_nulls().n_unique(), sample.list.join(" ").n_unique() / REAL_QUESTIONS))
    types, distinct = np.mean(found, axis=0).tolist()
    return types, distinct


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _page(profile: Profile, charts: dict[str, str]) -> Page:
    blocks: list[Block] = [Headline("What the corpus holds", detail=True)]
    if profile.simulated:
        blocks.append(Paragraph(SIMULATED, "banner", detail=True))
    blocks.append(_counts_grid(profile))
    if profile.language:
        blocks.append(_language_grid(profile.language, profile.simulated))
    blocks.append(Section("Games, objects and answers", [Images(charts)]))
    return Page(PAGE_TITLE, blocks, "The full report also counts lengths, targets and answers (--html, --json).")


def _counts_grid(profile: Profile) -> Grid:
    columns = [_split_cells(split) for split in profile.splits.values()]
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    note = (
        "A game is in a group if every dialogue on its image uses the group's words. "
        f"The vocabulary has {profile.vocabulary:,} tokens."
    )
    return Grid(titled("The corpus", profile.simulated), note, ["", *profile.splits], rows, text_columns=1)


def _split_cells(split: SplitProfile) -> dict[str, str]:
    cells = {
        "Games": f"{split.games:,}",
        "Images": f"{split.images:,}",
        "Questions": f"{split.questions:,}",
        "Successful": f"{split.successful:,}",
    }
    for group, games in split.groups.items():
        cells[f"{group[:1].upper()}{group[1:]} games"] = f"{games:,}"
    cells["Largest group to smallest"] = f"{split.ratio:.2f}" if split.ratio else UNDEFINED
    cells["Kept by DS (%)"] = points(split.kept_by_downsampling)
    return cells


def _language_grid(language: Language, simulated: bool) -> Grid:
    real = _language_cells(REAL)
    rows = [[title, cell, real[title]] for title, cell in _language_cells(language).items()]
    note = (
        f"Real is {REAL_DIALOGUES} dialogues of GuessWhat?!, so its shares are rough; the whole corpus has about 5 "
        "questions a dialogue, and the consensus is the paper's. Word types and distinct questions are counted in "
        f"samples of {REAL_QUESTIONS} questions. The gendered words are the paper's."
    )
    return Grid(titled("How the players talk", simulated), note, ["", "This corpus", "Real"], rows, text_columns=1)


def _language_cells(language: Language) -> dict[str, str]:
    cells = {
        "Word types": UNDEFINED if language.word_types is None else f"{language.word_types:.0f}",
        "Questions a dialogue": f"{language.questions_per_game:.1f}",
        "Words a question": f"{language.words_per_question:.1f}",
    }
    for key, title in _SHARES.items():
        cells[f"{title} (%)"] = points(getattr(language, key))
    for group, share in language.consensus.items():
        cells[f"Images with a {group} consensus (%)"] = points(share)
    return cells


def _distributions(profile: Profile) -> dict[str, dict[str, int]]:
    lengths: dict[str, int] = {}
    for length, count in profile.questions_per_game.items():
        label = str(length) if length <= _MOST_QUESTIONS_SHOWN else f"{_MOST_QUESTIONS_SHOWN + 1}+"
        lengths[label] = lengths.get(label, 0) + count
    return {
        "Questions in a game": lengths,
        "Objects in a game": {str(size): count for size, count in profile.objects_per_game.items()},
        "Commonest targets": dict(list(profile.target_categories.items())[:_MOST_TARGETS_SHOWN]),
        "Answers": profile.answers,
    }
