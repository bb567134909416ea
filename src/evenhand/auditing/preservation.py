"""Context preservation (Definition 3.5): within each side of A, do two samples have like contexts?"""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from evenhand.auditing.scan import Scan
from evenhand.engine.groups import Labels
from evenhand.errors import EvenhandError
from evenhand.theory.arrays import Flags, Floats
from evenhand.theory.comparison import permutation_test

_MOST_CLUSTERS, _MOST_PER_CLUSTER, _FEWEST_CLUSTERS = 1500, 20, 5
_MOST_WORDS, _TELLING_WORDS = 1000, 5
_WORD = re.compile(r"\w+")


class Preservation(msgspec.Struct, kw_only=True):
    group: str
    in_group: bool
    clusters: tuple[int, int]
    p_value: float | None = None
    """Corrected for the number of tests. None with too few clusters."""
    differing_words: list[str] = []


def compare_contexts(samples: Sequence[tuple[Scan, Labels]]) -> list[Preservation]:
    by_name = [{group.name: group for group in labels.groups} for _, labels in samples]
    sides = [(name, in_group) for name in by_name[0] if name in by_name[1] for in_group in (True, False)]
    if not sides:
        raise EvenhandError("The two samples have no group in common, so their contexts cannot be compared.")
    bags = [
        _word_bags(scan, [(groups[name].members() == in_group) & labels.labelled for name, in_group in sides])
        for (scan, labels), groups in zip(samples, by_name, strict=True)
    ]
    tests = []
    for (name, in_group), first, second in zip(sides, *bags, strict=True):
        test = Preservation(group=name, in_group=in_group, clusters=(len(first), len(second)))
        if min(test.clusters) >= _FEWEST_CLUSTERS:
            words, vectors = _vectors(first + second)
            halves = vectors[: len(first)], vectors[len(first) :]
            # Enough permutations that a difference can still show after the correction.
            p_value = permutation_test(*halves, permutations=max(1000, 100 * len(sides)) - 1)
            test.p_value = min(1.0, p_value * len(sides))
            distances = np.abs(halves[0].mean(axis=0) - halves[1].mean(axis=0))
            test.differing_words = [words[index] for index in np.argsort(-distances)[:_TELLING_WORDS]]
        tests.append(test)
    return tests


def _word_bags(scan: Scan, sides: list[Flags]) -> list[list[dict[str, float]]]:
    """For each side, a sample of its clusters, each as the share of its contexts that use each word."""
    if scan.plan.context is None:
        raise EvenhandError(f"{scan.plan.table.name} has no prompts to compare. Name them with --prompt-field.")
    chosen = [_sampled_clusters(scan, side) for side in sides]
    wanted = np.unique([row for clusters in chosen for rows in clusters for row in rows]).astype(np.int64)
    texts: dict[int, str] = {}
    start = 0
    for frame in scan.plan.table.batches({"context": scan.plan.context}):
        rows = wanted[(wanted >= start) & (wanted < start + frame.height)]
        texts |= dict(zip(rows.tolist(), frame["context"].gather(rows - start).fill_null(""), strict=True))
        start += frame.height

    def bag(rows: list[int]) -> dict[str, float]:
        counts = Counter(word for row in rows for word in set(_WORD.findall(texts[row].lower())))
        return {word: count / len(rows) for word, count in counts.items()}

    return [[bag(rows) for rows in clusters] for clusters in chosen]


def _sampled_clusters(scan: Scan, side: Flags) -> list[list[int]]:
    generator = np.random.default_rng(0)
    rows = generator.permutation(np.flatnonzero(side))
    ids = rows if scan.clusters is None else scan.clusters[rows]
    kept = np.isin(ids, generator.permutation(np.unique(ids))[:_MOST_CLUSTERS])
    clusters: dict[int, list[int]] = {}
    for cluster, row in zip(ids[kept].tolist(), rows[kept].tolist(), strict=True):
        clusters.setdefault(cluster, []).append(row)
    return [members[:_MOST_PER_CLUSTER] for members in clusters.values()]


def _vectors(bags: list[dict[str, float]]) -> tuple[list[str], Floats]:
    """The commonest words, each scaled to one spread so that "the" does not drown the rest."""
    counts = Counter(word for bag in bags for word in bag)
    words = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
    column_of = {word: column for column, word in enumerate(words)}
    vectors = np.zeros((len(bags), len(words)))
    for vector, bag in zip(vectors, bags, strict=True):
        for word in bag.keys() & column_of.keys():
            vector[column_of[word]] = bag[word]
    return words, vectors / np.maximum(vectors.std(axis=0), 1e-12)
