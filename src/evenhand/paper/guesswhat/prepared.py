"""The corpus as arrays, made once and then memory-mapped."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.data.writing import parquet_bytes
from evenhand.errors import EvenhandError
from evenhand.paper.guesswhat.corpus import UNKNOWN, Corpus, Rows, build_vocabulary, find_files, read_corpus, tokenise
from evenhand.paper.guesswhat.features import copy_features
from evenhand.runtime.files import atomic, file_fingerprint, read_stored, write_json
from evenhand.theory.arrays import Ints

FORMAT = 1
PREPARED = "prepared"
"""The subfolder of a run that holds these files."""
_TABLES = ("games", "questions", "objects")


class _Manifest(msgspec.Struct):
    format: int
    vocabulary: list[str]


@dataclass(frozen=True)
class Prepared:
    corpus: Corpus
    vocabulary: list[str]
    tokens: Ints
    token_rows: Rows
    """For each question."""
    answers: Ints
    categories: Ints
    boxes: NDArray[np.float32]
    features: NDArray[np.float32]
    """One row for each image."""


def source_fingerprints(folder: Path, features: Path) -> dict[str, str]:
    return {name: file_fingerprint(path) for name, path in (find_files(folder) | {"features": features}).items()}


def is_prepared(folder: Path) -> bool:
    return (folder / "prepared.json").exists()


def prepare(corpus_folder: Path, features: Path, out: Path, least_count: int) -> None:
    corpus = read_corpus(corpus_folder)
    copy_features(features, corpus, out / "features.npy")
    words = tokenise(corpus.questions["question"])
    training = words.gather(corpus.question_rows.of(corpus.split("train"))[0])
    if training.is_empty():
        raise EvenhandError(f"{corpus_folder}: no training game has a question.")
    vocabulary = build_vocabulary(training.explode(), least_count)
    ids = {word: index for index, word in enumerate(vocabulary)}
    tokens = words.explode().replace_strict(ids, default=UNKNOWN, return_dtype=pl.Int32)
    questions = corpus.questions.with_columns(length=words.list.len())
    for name, table in zip(_TABLES, (corpus.games, questions, corpus.objects), strict=True):
        with atomic(out / f"{name}.parquet") as scratch:
            scratch.write_bytes(parquet_bytes(table))
    for name, array in (("tokens", tokens.to_numpy()), ("boxes", _boxes(corpus))):
        with atomic(out / f"{name}.npy") as scratch, scratch.open("wb") as file:
            np.save(file, array)
    write_json(out / "prepared.json", _Manifest(FORMAT, vocabulary))


def load_prepared(folder: Path) -> Prepared:
    manifest = read_stored(folder / "prepared.json", _Manifest, FORMAT, "a prepared corpus")
    corpus = Corpus(*(pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in _TABLES))
    tokens, boxes, features = (
        np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ("tokens", "boxes", "features")
    )
    return Prepared(
        corpus=corpus,
        vocabulary=manifest.vocabulary,
        tokens=tokens,
        token_rows=Rows(corpus.questions["length"].to_numpy()),
        answers=corpus.questions["answer"].to_numpy().astype(np.int64),
        categories=corpus.objects["category_id"].to_numpy().astype(np.int64),
        boxes=boxes,
        features=features,
    )


def _boxes(corpus: Corpus) -> NDArray[np.float32]:
    """Left, bottom, right, top and centre in [−1, 1] with y upwards; width and height in [0, 2]."""
    sizes = np.repeat(corpus.games.select("width", "height").to_numpy(), corpus.object_rows.counts, axis=0)
    x, y, width, height = (2 * corpus.objects.select("x", "y", "w", "h").to_numpy() / np.tile(sizes, 2)).T
    left, top = x - 1, 1 - y
    columns = [left, top - height, left + width, top, left + width / 2, top - height / 2, width, height]
    return np.column_stack(columns).astype(np.float32)
