"""The processes that train one model together, as started by `accelerate launch`. Usually there is one.

Every process draws the same global batch and takes its share. Losses are divided by a number that all of them
know, so the shares' gradients add up to exactly the gradient that one process would compute.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import distributed

from evenhand.errors import EvenhandError
from evenhand.runtime.progress import log
from evenhand.runtime.runs import RecordedRun
from evenhand.systems.base import Answers, Deliver, Request, System, Wrapper
from evenhand.systems.device import Hardware, choose_hardware
from evenhand.systems.options import Compute

T = TypeVar("T")
R = TypeVar("R")
# The others wait while the lead prepares data or writes a report.
_PATIENCE = timedelta(hours=6)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the lead writes files."""
        return self.rank == 0

    def share(self, items: Sequence[T]) -> list[T]:
        return list(items[self.rank :: self.size])

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank. They all wait for each other here."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        self.gather(None)

    def on_lead(self, work: Callable[[], None]) -> None:
        """The others wait for it, and stop with it if it cannot be done."""
        failure = None
        try:
            if self.leads:
                work()
        except EvenhandError as error:
            failure = error
        leads_message = self.gather(str(failure) if failure else None)[0]
        if failure:
            raise failure
        if leads_message:
            raise EvenhandError(leads_message)

    def require_same(self, found: object, folder: Path) -> None:
        """`found` is something that each process has read from the run's folder."""
        if any(other != found for other in self.gather(found)):
            raise EvenhandError(f"The processes find different files in {folder}. Put --out on storage that all share.")

    @contextmanager
    def claim(self, run: RecordedRun) -> Iterator[None]:
        """The lead takes the run's folder for the whole team."""
        self.wait()  # nobody may still be looking at the folder as it was
        with run.claimed() if self.leads else nullcontext():
            self.wait()
            self.require_same(run.has_begun, run.path)
            yield

    def map(self, work: Callable[[list[T]], list[R]], items: Sequence[T]) -> list[R]:
        """`work(items)`, with each process doing its share."""
        parts = self.gather(work(self.share(items)))
        return [parts[index % self.size][index // self.size] for index in range(len(items))]

    def sum_gradients(self, weights: Iterable[torch.Tensor]) -> None:
        if self.size == 1:
            return
        weights = list(weights)
        # A weight that no process used keeps no gradient, so that the optimiser skips it as it would alone.
        has_gradient = self.gather([weight.grad is not None for weight in weights])
        pending = []
        for index, weight in enumerate(weights):
            if not any(of_process[index] for of_process in has_gradient):
                continue
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad.contiguous()
            pending.append(distributed.all_reduce(weight.grad, async_op=True))
        for work in pending:
            work.wait()


ALONE = Team()


class Shared(Wrapper):
    """Each process asks its own copy of a system for its share, and all of them get every reply."""

    def __init__(self, inner: System, team: Team) -> None:
        super().__init__(inner)
        self._team = team

    def answer(self, requests: Iterable[Request], deliver: Deliver, *, proven: bool = False) -> None:
        mine: Answers = []

        def keep(answers: Answers) -> None:
            mine.extend(answers)
            deliver(answers)

        self.inner.answer(self._team.share(list(requests)), keep, proven=proven)
        for rank, theirs in enumerate(self._team.gather(mine)):
            if rank != self._team.rank:
                deliver(theirs)


@contextmanager
def join_team(compute: Compute) -> Iterator[tuple[Hardware, Team]]:
    """Training belongs inside this, which gives the caller back its random state and its log level."""
    hardware, team = _find_team(compute)
    level = log.level
    if not team.leads:
        log.setLevel(logging.ERROR)
    try:
        with torch.random.fork_rng([hardware.device] if hardware.device.type == "cuda" else []):
            yield hardware, team
    finally:
        log.setLevel(level)


def _find_team(compute: Compute) -> tuple[Hardware, Team]:
    hardware = choose_hardware(compute.device, compute.precision)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return hardware, ALONE
    from accelerate import PartialState

    state = PartialState(cpu=hardware.device.type == "cpu", timeout=_PATIENCE)
    if state.num_processes == 1:
        raise EvenhandError(f"Several processes cannot train together on {hardware.device}. Use --device cpu or cuda.")
    return choose_hardware(str(state.device), compute.precision), Team(state.process_index, state.num_processes)
