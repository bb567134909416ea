"""Files that appear whole or not at all, and stored formats that carry a version."""

import errno
import hashlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.migrations import migrated

T = TypeVar("T")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends well."""
    target = Path(path)
    with explained_writing(path):
        if target.exists() and not target.is_file() and not target.is_dir():
            yield target  # a pipe or a device, which must not be replaced
            return
        target = target.resolve()
        scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def explained_writing(what: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # a reader that has left may be no error
    except OSError as error:
        repair = " Free some space, or write elsewhere." if error.errno in _NO_ROOM else ""
        raise EvenhandError(f"Cannot write {what}: {error.strerror or error}.{repair}") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())


def json_text(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n"


def write_json(path: PathLike, value: object, *, compact: bool = False) -> None:
    write_text(path, msgspec.json.encode(value).decode() if compact else json_text(value))


def write_lines(path: PathLike, rows: Iterable[object]) -> None:
    encoder = msgspec.json.Encoder(enc_hook=str)
    if path == "-":
        with explained_writing("to standard output"):
            sys.stdout.buffer.writelines(encoder.encode(row) + b"\n" for row in rows)
            sys.stdout.buffer.flush()
        return
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines(encoder.encode(row) + b"\n" for row in rows)


def check_writable(outputs: Iterable[PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Fail before the work, not after it, and never write over an input."""
    taken = {Path(item).resolve() for item in inputs if isinstance(item, str | os.PathLike)}
    for path in outputs:
        if path is None or path == "-":
            continue
        target = Path(path).resolve()
        if target in taken:
            raise EvenhandError(f"{path} is already an input or output of this run. Choose another name.")
        if target.is_dir():
            raise EvenhandError(f"Cannot write {path}: it is a folder. Name a file.")
        taken.add(target)
        folder = next(parent for parent in target.parents if parent.exists())
        if not Path(path).exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise EvenhandError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


def make_folder(path: Path) -> None:
    """Fail before the work if no file can be made there. Only trying shows that, whatever the permissions say."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except FileExistsError as error:
        raise EvenhandError(f"Cannot write to {path}: it is a file. Name a folder.") from error
    except OSError as error:
        raise EvenhandError(f"Cannot write to {path}: {error.strerror or error}.") from error


def check_lines_paths(outputs: Sequence[PathLike | None], inputs: Iterable[object]) -> None:
    """`check_writable` for JSON Lines, which must not pass for another format."""
    for path in outputs:
        if path is not None and Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".gz"):
            raise EvenhandError(f"{path} would hold JSON Lines. End its name in .jsonl.")
    check_writable(outputs, inputs)


def check_format(path: PathLike, found: object, newest: int, what: str) -> None:
    if not isinstance(found, int) or found < 1:
        raise EvenhandError(f"{path} is not {what} written by evenhand: it has no format version.")
    if found > newest:
        raise EvenhandError(f"{path} has format {found}; this evenhand reads up to {newest}. Upgrade it.")


def read_stored(path: PathLike, shape: type[T], newest: int, what: str, advice: str = "") -> T:
    """Open one of our own JSON files, checking its version before its shape. `advice` is for one of another shape."""
    try:
        content: Any = msgspec.json.decode(Path(path).read_bytes())
        check_format(path, content.get("format") if isinstance(content, dict) else None, newest, what)
        return msgspec.convert(migrated(what, content), shape)
    except OSError as error:
        raise EvenhandError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        message = f"{path} is not {what} that evenhand can read: {first_line(error)}. {advice}"
        raise EvenhandError(message.strip()) from error


def fingerprint(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:16]


def file_fingerprint(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
