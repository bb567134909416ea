"""Image features: extracting them, and their file, which is evenhand's own or the authors' with its JSON index."""

import json
import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evenhand.arguments import Device, PathLike
from evenhand.data.images import ImageStore, image_key
from evenhand.errors import EvenhandError, first_line, listing
from evenhand.paper.guesswhat.corpus import Corpus, read_corpus
from evenhand.runtime.files import atomic, check_format, check_writable, fingerprint
from evenhand.runtime.progress import progress

if TYPE_CHECKING:
    from evenhand.systems.device import Hardware

FORMAT = 1
FILE_NAME = "features.h5"
_AUTHORS_FILE = "ResNet_avg_image_features.h5"
_ROWS_PER_READ = 4096

_RESIZE, _CROP = 256, 224
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], dtype=np.float32)
_BATCHES_PER_PART = 8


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
    keys = [image_key(file_name) for _, _, file_name in games]

    def named(image: int) -> str:
        game_id, split, file_name = games[image]
        return f"the image {file_name} of game {game_id} in the {split} file"

    try:
        with h5py.File(source) as file, atomic(target) as scratch:
            index = _index(source, file)
            missing = [image for image, key in enumerate(keys) if key not in index]
            if missing:
                raise EvenhandError(
                    f"{source} has no features for {named(missing[0])} ({len(missing):,} of {len(games):,} "
                    "images are missing). Extract them with `evenhand guesswhat features`."
                )
            datasets = np.array([index[key][0] for key in keys])
            rows = np.array([index[key][1] for key in keys])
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
    index = {}
    for key, rows in json.loads(index_path.read_bytes()).items():
        dataset = f"{key.removesuffix('2id')}_img_features"
        for name, row in rows.items():
            index[image_key(name)] = (dataset, int(row))
    return index


def extract(store: ImageStore, names: Sequence[str], out: Path, model: str, batch_size: int, device: Device) -> None:
    """Pooled ResNet features, made in parts that survive a stop."""
    from evenhand.systems.device import choose_hardware
    from evenhand.systems.hub import load_config, load_weights, model_version

    hardware = choose_hardware(device, "float32")
    if not hasattr(load_config(model), "num_channels"):
        raise EvenhandError(f"{model!r} is not an image model. Give one such as microsoft/resnet-50.")
    source = f"{model}@{model_version(model)}"
    network = load_weights("AutoModel", model, "an image model").to(hardware.device)
    parts_folder = out.with_name(f"{out.name}.parts")
    part_size = batch_size * _BATCHES_PER_PART
    parts, broken = [], []
    with progress("Extracting features", len(names)) as advance, ThreadPoolExecutor() as pool:
        for start in range(0, len(names), part_size):
            chunk = names[start : start + part_size]
            part = parts_folder / f"{fingerprint([source, chunk])}.npy"
            parts.append(part)
            if not part.exists():
                images = list(pool.map(lambda name: _pixels(store, name), chunk))
                errors = [image for image in images if isinstance(image, str)]
                broken += errors
                if not errors:
                    with atomic(part) as scratch, scratch.open("wb") as file:
                        np.save(file, _pooled(network, np.stack(images), batch_size, hardware))
            advance(len(chunk))
    if broken:
        raise EvenhandError(
            f"These images cannot be read: {listing(broken, 20)}. Replace them and run the same command; "
            "the work done so far is kept."
        )
    write_features(out, names, map(np.load, parts), source)
    shutil.rmtree(parts_folder)


def _pixels(store: ImageStore, name: str) -> NDArray[np.float32] | str:
    """The shorter side resized to 256, then the central 224 × 224; or why that failed."""
    from PIL import Image

    try:
        image = store.open(name)
    except EvenhandError as error:
        return str(error)
    width, height = (side * _RESIZE // min(image.size) for side in image.size)
    left, top = round((width - _CROP) / 2), round((height - _CROP) / 2)
    image = image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + _CROP, top + _CROP))
    return (np.asarray(image, dtype=np.float32) / 255 - _MEAN) / _SPREAD


def _pooled(network: Any, pixels: NDArray[np.float32], batch_size: int, hardware: "Hardware") -> NDArray[np.float32]:
    import torch

    # Permuting leaves the channels last in memory, which convolutions prefer.
    batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(batch_size)
    with torch.inference_mode(), hardware.autocast():
        pooled = [network(batch.to(hardware.device)).pooler_output.flatten(1) for batch in batches]
    return torch.cat(pooled).float().cpu().numpy()
