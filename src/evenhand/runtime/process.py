"""The process that evenhand runs in: what is installed, what is imported when, and whose process it is.

The library leaves its caller's process as it was. The command line and Ray's workers have theirs to themselves.
"""

import atexit
import gc
import itertools
import os
import shlex
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from evenhand.errors import EvenhandError

_MODELS = ("torch", "transformers", "peft", "safetensors", "accelerate")
_EXTRAS = {
    "models": _MODELS,
    "guesswhat": (*_MODELS, "h5py", "matplotlib", "PIL"),
    "endpoints": ("openai",),
    "ray": ("ray", "pyarrow"),
    "rating": ("starlette", "uvicorn", "PIL"),
}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_owned = False

Result = TypeVar("Result")


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in _EXTRAS[extra])


def require_extra(extra: str, job: str) -> None:
    """The install command, in place of an ImportError."""
    missing = [module for module in _EXTRAS[extra] if find_spec(module) is None]
    if missing:
        # This Python has evenhand already, so pip adds only what the extra needs, wherever evenhand came from.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"evenhand[{extra}]"])
        raise EvenhandError(f"{job} needs the '{extra}' extra ({missing[0]} is not installed). Run: {command}")


def imported_on_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` has each name as "module:name" under evenhand, or "module:" for a module."""

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"evenhand.{homes[name]}")

    return attribute


@contextmanager
def own_process() -> Iterator[None]:
    """Allow changes that outlast a call. Only for a process that does nothing but run evenhand."""
    global _owned
    _owned = True
    # polars reads this on import. By default it returns freed memory after 0.5 s, only to fault it in again.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000")
    # Imports make many objects and little garbage, so frequent collections, and the ones at exit, are wasted.
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        _owned = False


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting it in again costs a sixth of a step."""
    _set_in_glibc(_M_MMAP_THRESHOLD, 1 << 30)
    _set_in_glibc(_M_TRIM_THRESHOLD, 1 << 30)


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and what one of an audit's many has freed is no use to the others."""
    _set_in_glibc(_M_ARENA_MAX, 1)


def _set_in_glibc(option: int, value: int) -> None:
    import ctypes
    import platform

    if _owned and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Sets these variables for the block. Afterwards all are as they were, also those that a library set meanwhile."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def library_setting(owner: object, name: str, value: object) -> Iterator[None]:
    """Changes, for the block, a setting that a library keeps for the whole process and takes no argument for."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def working_folder_importable() -> Iterator[None]:
    """For a user's code, which may import its neighbours."""
    folder = str(Path.cwd())
    if folder in sys.path:
        yield
        return
    sys.path.append(folder)
    try:
        yield
    finally:
        if not _owned:
            with suppress(ValueError):  # the user's code may have replaced the list
                sys.path.remove(folder)


def results_in_order(jobs: Iterator[Callable[[], Result]], threads: int) -> Iterator[Result]:
    """It takes only a few jobs ahead, so that memory does not grow with their number."""
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            for job in itertools.islice(jobs, 1 + threads - len(waiting)):
                waiting.append(pool.submit(copy_context().run, job))  # its errors quote text as the caller's would
            if not waiting:
                return
            yield waiting.popleft().result()
