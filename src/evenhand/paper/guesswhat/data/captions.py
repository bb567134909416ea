"""Labels from COCO's captions, by which the authors' code down-samples."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from evenhand.errors import EvenhandError, first_line, listing
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.data.corpus import Corpus
from evenhand.theory.arrays import Flags


class _Caption(msgspec.Struct, gc=False):
    image_id: int
    caption: str


class _Captions(msgspec.Struct):
    annotations: list[_Caption]


def find_captions(folder: Path) -> list[Path]:
    found = sorted([*folder.glob("captions_*.json"), *folder.glob("annotations/captions_*.json")])
    if not found:
        raise EvenhandError(
            f'With follow = "code", dialogues are chosen by their image\'s captions, and {folder} has none. '
            "Put COCO's captions_train2014.json and captions_val2014.json there, or in its folder annotations."
        )
    return found


def caption_labels(files: Sequence[Path], corpus: Corpus, matcher: Matcher) -> Flags:
    """Games × groups: whether any caption of the game's image uses the group's words."""
    captions = [caption for path in files for caption in _read(path)]
    images = np.array([caption.image_id for caption in captions], dtype=np.int64)
    bits = matcher.bits(pl.Series([caption.caption for caption in captions], dtype=pl.String))
    of_games = corpus.games["image_id"].to_numpy()
    if not np.isin(of_games, images).any():
        raise EvenhandError(f"No caption in {listing(map(str, files))} is of this corpus's images. Give its own.")
    return np.column_stack([np.isin(of_games, images[(bits >> index) & 1 > 0]) for index in range(len(matcher.lists))])


def _read(path: Path) -> list[_Caption]:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Captions).annotations
    except (OSError, msgspec.MsgspecError, UnicodeError) as error:
        raise EvenhandError(
            f"{path} is not a COCO captions file: {first_line(error)}. "
            "It must be UTF-8 JSON whose `annotations` each have an `image_id` and a `caption`."
        ) from error
