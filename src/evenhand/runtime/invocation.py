"""The command line that would repeat a call of a public function, for a report's next steps."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlsplit

_REPORTING = ("audit", "check", "probe", "improve")
_OF_THIS_RUN_ONLY = (
    *("dry_run", "unchanged", "cache", "show_private"),
    *("concurrency", "device", "checkpoint_seconds", "ray", "workers"),
)

_running: ContextVar[list[str] | None] = ContextVar("running", default=None)


@contextmanager
def invoked(name: str, positional: list[object], options: Mapping[str, object]) -> Iterator[None]:
    """`options` are those that are not at their defaults. A call inside another leaves the outer one's line."""
    outer = _running.get()
    token = _running.set(_command_line(name, positional, options) if outer is None else outer)
    try:
        yield
    finally:
        _running.reset(token)


def running_command() -> list[str] | None:
    """None outside any call, and empty where no command line could give its arguments."""
    return _running.get()


def _command_line(name: str, positional: list[object], options: Mapping[str, object]) -> list[str]:
    if name not in _REPORTING or not all(map(_can_be_typed, positional)) or "-" in positional:
        return []
    words = [name, *map(str, positional)]
    for option, value in options.items():
        flag = option.replace("_", "-")
        if option in _OF_THIS_RUN_ONLY:
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
            continue
        values = value if isinstance(value, tuple) else (value,)
        if not all(map(_can_be_typed, values)) or (option == "base_url" and _may_hold_a_key(str(value))):
            return []
        words += [f"--{flag}={one}" for one in values]
    return words


def _can_be_typed(value: object) -> bool:
    """A mapping could be, but --extra and the like may hold a key."""
    return isinstance(value, str | int | float | os.PathLike)


def _may_hold_a_key(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return True
    return "@" in address or bool(parts.query or parts.fragment)
