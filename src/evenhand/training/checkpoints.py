"""What makes a loop resumable: atomic checkpoints, randomness that depends on the step alone, and clean stops."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.files import atomic, check_format
from evenhand.training.team import Team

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
        for key in stored:
            if optimiser and key.startswith("optimiser/"):
                _, index, name = key.split("/")
                state.setdefault(int(index), {})[name] = file.get_tensor(key).clone()
    if optimiser:
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return notes


def seed_torch(*keys: int) -> None:
    """Seeding each step anew means that no generator's state has to be stored."""
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


@contextmanager
def checkpointing(save: Callable[[], None], seconds: float, team: Team) -> Iterator[Callable[[], None]]:
    """Yield a function to call between steps. It saves when that is due, and after Ctrl-C or SIGTERM.

    A second Ctrl-C stops at once, and the run then resumes from the checkpoint before.
    """
    stopping = False
    saved_at = time.monotonic()

    def request_stop(*_: object) -> None:
        nonlocal stopping
        if stopping:
            raise KeyboardInterrupt
        stopping = True

    def between_steps() -> None:
        nonlocal saved_at
        agreed = any(team.gather(stopping))
        if agreed or time.monotonic() - saved_at >= seconds:
            save()
            saved_at = time.monotonic()
        if agreed:
            team.wait()  # a launcher kills the rest as soon as one process ends
            raise KeyboardInterrupt

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, request_stop) for number in signals}
    try:
        yield between_steps
        if any(team.gather(stopping)):
            between_steps()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
