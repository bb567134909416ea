"""Printing a result and writing its files.

The reader may leave, as in `evenhand audit … | head`. The run still goes on to its files and its exit status.
"""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from evenhand.errors import EvenhandError

_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EBADF, errno.EINVAL)  # the last is Windows' word for it


@contextmanager
def outliving_readers() -> Iterator[None]:
    with ExitStack() as stack:
        for name in ("stdout", "stderr"):
            own = getattr(sys, name)
            # None if it was closed from the start. `print` would then send standard error's lines to standard output.
            stream = _Outliving(own or stack.enter_context(Path(os.devnull).open("w", encoding="utf-8")))
            stack.callback(setattr, sys, name, own)
            stack.callback(stream.flush)  # a failure in Python's own last flush would change the status
            setattr(sys, name, stream)
        yield


class _Outliving:
    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Outliving(found) if name == "buffer" else found

    def write(self, data: Any) -> int:
        with self._or_discard():
            self._stream.write(data)
        return len(data)

    def writelines(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        with self._or_discard():
            self._stream.flush()

    @contextmanager
    def _or_discard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if error.errno not in _NO_READER:
                raise EvenhandError(f"Cannot write to standard output: {error.strerror}.") from error


def check_outputs(paths: Iterable[str | None], inputs: Iterable[object]) -> None:
    from evenhand.runtime.files import check_writable

    paths = list(paths)
    if paths.count("-") > 1:
        raise EvenhandError("Only one output can go to standard output (-).")
    check_writable(paths, inputs)


def show(view: object) -> None:
    from rich.console import Console

    Console(highlight=False, markup=False, emoji=False).print(view)


def deliver(view: object, *outputs: tuple[str | None, Callable[[], str]]) -> None:
    """Write each output that has a path, and print `view` unless one of them takes standard output."""
    from evenhand.runtime.files import write_text
    from evenhand.runtime.progress import log

    files = [(path, render) for path, render in outputs if path and path != "-"]
    for path, render in files:
        with suppress(BrokenPipeError):  # the path may be /dev/stdout
            write_text(path, render())
    if piped := next((render for path, render in outputs if path == "-"), None):
        sys.stdout.buffer.write(piped().encode())
    elif view is not None:
        show(view)
    sys.stdout.flush()
    for path, _ in files:
        log.info("Wrote %s", path)


def exit_by_verdict(verdict: str | None) -> None:
    sys.exit({None: 0, "within": 0, "over": 1, "undecided": 3}[verdict])


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        raise
