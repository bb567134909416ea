"""Pooled ResNet features for a list of images, in parts that survive a stop."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from evenhand.arguments import Device
from evenhand.data.images import ImageStore
from evenhand.errors import EvenhandError, listing
from evenhand.paper.guesswhat.data.features import write_features
from evenhand.runtime.files import atomic, fingerprint
from evenhand.runtime.progress import progress
from evenhand.systems.device import Hardware, choose_hardware
from evenhand.systems.hub import load_config, load_weights, model_version

_RESIZE, _CROP = 256, 224
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], dtype=np.float32)
_BATCHES_PER_PART = 8


def extract(store: ImageStore, names: Sequence[str], out: Path, model: str, batch_size: int, device: Device) -> None:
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
            parts.append(parts_folder / f"{fingerprint([source, chunk])}.npy")
            if not parts[-1].exists():
                images = list(pool.map(lambda name: _pixels(store, name), chunk))
                broken += [image for image in images if isinstance(image, str)]
                if not any(isinstance(image, str) for image in images):
                    with atomic(parts[-1]) as scratch, scratch.open("wb") as file:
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
    try:
        image = store.open(name)
    except EvenhandError as error:
        return str(error)
    width, height = (side * _RESIZE // min(image.size) for side in image.size)
    left, top = round((width - _CROP) / 2), round((height - _CROP) / 2)
    image = image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + _CROP, top + _CROP))
    return (np.asarray(image, dtype=np.float32) / 255 - _MEAN) / _SPREAD


@torch.inference_mode()
def _pooled(network: Any, pixels: NDArray[np.float32], batch_size: int, hardware: Hardware) -> NDArray[np.float32]:
    # Permuting leaves the channels last in memory, which convolutions prefer.
    batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(batch_size)
    with hardware.autocast():
        pooled = [network(batch.to(hardware.device)).pooler_output.flatten(1) for batch in batches]
    return torch.cat(pooled).float().cpu().numpy()
