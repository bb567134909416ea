"""Users' own Python: loading it by name, and running it."""

import importlib
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import MethodType
from typing import Any
from weakref import WeakKeyDictionary

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.identity import identity_of
from evenhand.runtime.process import working_folder_importable

# What a function changes by running, such as a count of its calls, does not make it another function.
# So for each that has run in this process: the hash of the state that it was left in, and its identity.
_after_running: WeakKeyDictionary[object, tuple[str | None, str]] = WeakKeyDictionary()


def load_named(reference: str) -> tuple[object, dict[str, Any]]:
    """`FILE.py:NAME`, or `MODULE:NAME` for a module that is installed or in the working folder; and its globals."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise EvenhandError(f"Write {reference!r} as FILE.py:NAME or MODULE:NAME.")
    try:
        with working_folder_importable():
            names = runpy.run_path(module) if module.endswith(".py") else vars(importlib.import_module(module))
    except Exception as error:
        raise EvenhandError(f"Cannot load {module}: {type(error).__name__}: {first_line(error)}.") from error
    if name not in names:
        raise EvenhandError(f"{module} defines nothing named {name!r}.")
    return names[name], names


class UserFunction:
    """A system or a score that a user wrote. Its `identity` is None if it holds something that cannot be compared."""

    def __init__(self, source: Callable[..., Any] | str) -> None:
        found, namespace = load_named(source) if isinstance(source, str) else (source, None)
        self._namespace: dict[str, Any] | None = namespace
        if not callable(found):
            raise EvenhandError(f"{source} is not a function.")
        self.call: Callable[..., Any] = found
        self.name: str = getattr(found, "__name__", type(found).__name__).strip("<>")
        self._holder = found.__self__ if isinstance(found, MethodType) else found
        self.identity = self._state()
        with suppress(TypeError, KeyError):  # it has not run, or takes no weak reference
            left_as, identity = _after_running[self._holder]
            if self.identity and self.identity == left_as:
                self.identity = identity

    @contextmanager
    def running(self) -> Iterator[None]:
        """Calls belong inside this."""
        try:
            with working_folder_importable():
                yield
        finally:
            if self.identity:
                with suppress(TypeError):
                    _after_running[self._holder] = self._state(), self.identity

    def _state(self) -> str | None:
        return identity_of(self.call, self._namespace)
