"""Weights, optimiser state and notes in one safetensors file, written atomically."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.files import atomic, check_format

FORMAT = 1


def save_checkpoint(
    path: Path,
    weights: Mapping[str, torch.Tensor],
    notes: Mapping[str, Any],
    optimiser: torch.optim.Optimizer | None = None,
) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in weights.items()}
    for index, state in (optimiser.state_dict()["state"] if optimiser else {}).items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        try:
            save_file(tensors, scratch, {"evenhand": json.dumps({"format": FORMAT, **notes})})
        except SafetensorError as error:
            raise EvenhandError(f"Cannot write {path}: {first_line(error)}.") from error


def read_notes(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get("evenhand", "{}"))
    except (SafetensorError, OSError, ValueError) as error:
        raise EvenhandError(
            f"{path} is not a checkpoint that can be read ({first_line(error)}). "
            "Check the path; if the file is damaged, remove it and train again."
        ) from error
    check_format(path, notes.get("format"), FORMAT, "a checkpoint")
    return notes


def load_checkpoint(
    path: Path, weights: Mapping[str, torch.Tensor], optimiser: torch.optim.Optimizer | None = None
) -> dict[str, Any]:
    """Fill `weights` and `optimiser` in place, and return the notes."""
    notes = read_notes(path)
    state: dict[int, dict[str, torch.Tensor]] = {}
    with safe_open(path, "pt") as file, torch.no_grad():
        stored = file.keys()
        for name, tensor in weights.items():
            key = f"weights/{name}"
            if key not in stored or file.get_slice(key).get_shape() != list(tensor.shape):
                raise EvenhandError(f"{path} belongs to another model: its {name} is missing or differs.")
            tensor.copy_(file.get_tensor(key))
        for key in stored if optimiser else []:
            if key.startswith("optimiser/"):
                _, index, name = key.split("/")
                state.setdefault(int(index), {})[name] = file.get_tensor(key).clone()
    if optimiser:
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return notes
