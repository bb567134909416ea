"""Image features on disk: evenhand's own HDF5 file, or the authors' with its JSON index."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.arguments import PathLike
from evenhand.data.images import ImageStore, image_key
from evenhand.errors import EvenhandError, first_line, listing
from evenhand.paper.guesswhat.data.corpus import Corpus, read_corpus
from evenhand.runtime.files import atomic, check_format, check_writable

FORMAT = 1
FILE_NAME = "features.h5"
_AUTHORS_FILE = "ResNet_avg_image_features.h5"
_ROWS_PER_READ = 4096


def plan_extraction(
    corpus: PathLike | None, images: Sequence[PathLike], out: PathLike | None
) -> tuple[ImageStore, list[str], Path]:
    """Where the images are, those that need features, and the file for these."""
    if corpus is None and not (images and out):
        raise EvenhandError("Give a corpus folder, or both --images and --out.")
    target = Path(out) if out else Path(corpus or "") / FILE_NAME
    check_writable([target])
    if target.exists():
        raise EvenhandError(f"{target} already exists, and will not be overwritten. Choose another --out.")
    store = ImageStore([corpus] if corpus and not images else images)
    names = store.names()
    if corpus is not None:
        games = read_corpus(Path(corpus)).games.unique("file_name", keep="first", maintain_order=True)
        names = games["file_name"].to_list()
        missing = [f"{name} (game {game})" for name, game in games["file_name", "id"].rows() if name not in store]
        if missing:
            raise EvenhandError(
                f"{len(missing):,} of the {len(names):,} images of {corpus} are missing: {listing(missing, 5)}. "
                "Name the folders or zip files that hold them with --images."
            )
    if not names:
        raise EvenhandError(f"There are no images in {listing(map(str, images))}.")
    return store, names, target


def write_features(path: Path, names: Sequence[str], blocks: Iterable[NDArray[np.float32]], source: str) -> None:
    import h5py

    with atomic(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update({"format": FORMAT, "source": source})
        file["names"] = np.array(names, dtype=h5py.string_dtype())
        start = 0
        for block in blocks:
            features = file.require_dataset("features", (len(names), block.shape[1]), np.float32)
            features[start : start + len(block)] = block
            start += len(block)


def find_features(corpus_folder: Path, given: Path | None) -> Path:
    place = given or corpus_folder
    candidates = [place / FILE_NAME, place / _AUTHORS_FILE] if place.is_dir() else [place]
    for path in candidates:
        if path.is_file():
            return path
    raise EvenhandError(
        f"There are no image features at {candidates[0]}. Make them with `evenhand guesswhat features`, "
        "or name a file with --features."
    )


def copy_features(source: Path, corpus: Corpus, target: Path) -> None:
    """Write one row for each of the corpus's images, in its order, as an array that can be memory-mapped."""
    import h5py

    first_games = np.unique(corpus.image, return_index=True)[1]
    games = corpus.games[first_games].select("id", "split", "file_name").rows()

    def named(image: int) -> str:
        return "the image {2} of game {0} in the {1} file".format(*games[image])

    try:
        with h5py.File(source) as file, atomic(target) as scratch:
            index = _index(source, file)
            missing = [image for image, game in enumerate(games) if image_key(game[2]) not in index]
            if missing:
                raise EvenhandError(
                    f"{source} has no features for {named(missing[0])} ({len(missing):,} of {len(games):,} "
                    "images are missing). Extract them with `evenhand guesswhat features`."
                )
            datasets, rows = map(np.array, zip(*(index[image_key(game[2])] for game in games), strict=True))
            shape = (len(games), file[str(datasets[0])].shape[1])
            copy = np.lib.format.open_memmap(scratch, "w+", np.float32, shape)
            for name in set(datasets.tolist()):
                for start in range(0, rows[datasets == name].max() + 1, _ROWS_PER_READ):
                    images = np.flatnonzero((datasets == name) & (rows >= start) & (rows < start + _ROWS_PER_READ))
                    block = file[name][start : start + _ROWS_PER_READ][rows[images] - start]
                    unusable = ~np.isfinite(block).all(1) | ~block.any(1)
                    if unusable.any():
                        raise EvenhandError(
                            f"{source}: the features of {named(images[unusable][0])} are all zero or not "
                            "finite. Extract them again."
                        )
                    copy[images] = block
            copy.flush()
    except (OSError, KeyError, IndexError, ValueError, TypeError, AttributeError) as error:
        raise EvenhandError(f"{source} is not a feature file that can be read: {first_line(error)}.") from error


def _index(source: Path, file: Any) -> dict[str, tuple[str, int]]:
    """Image → data set and row."""
    if "names" in file:
        check_format(source, int(file.attrs["format"]), FORMAT, "a feature file")
        return {image_key(name): ("features", row) for row, name in enumerate(file["names"].asstr()[:])}
    index_path = source.with_name(f"{source.stem}2id.json")
    if not index_path.is_file():
        raise EvenhandError(f"{source} needs its index {index_path.name} beside it.")
    return {
        image_key(name): (f"{key.removesuffix('2id')}_img_features", int(row))
        for key, rows in json.loads(index_path.read_bytes()).items()
        for name, row in rows.items()
    }
