"""What a corpus holds: the paper's Figure 3, the balance of its groups, and what DS keeps."""

from pathlib import Path

import numpy as np

from evenhand import theory
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.data.corpus import Corpus, read_corpus
from evenhand.paper.guesswhat.data.games import ANSWERS, SPLITS
from evenhand.paper.guesswhat.data.vocabulary import build_vocabulary, tokenise
from evenhand.paper.guesswhat.results.language import language_of
from evenhand.paper.guesswhat.results.stored import SplitProfile, StoredProfile
from evenhand.runtime.files import json_text
from evenhand.runtime.process import require_extra
from evenhand.theory.arrays import Flags


class Profile(StoredProfile, kw_only=True):
    """A corpus's counts. Printing it with rich gives the tables."""

    def to_json(self) -> str:
        return json_text(self)

    def to_html(self) -> str:
        require_extra("guesswhat", "Drawing a profile")
        from evenhand.paper.guesswhat.results.pages import profile_page

        return profile_page(self)

    def __rich__(self) -> object:
        from evenhand.paper.guesswhat.results.profile_views import profile_view

        return profile_view(self)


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
        language=language_of(games),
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
