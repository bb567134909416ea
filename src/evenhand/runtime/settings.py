"""TOML settings files, in which an unknown key is an error."""

import codecs
import tomllib
import typing
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evenhand.errors import EvenhandError, alternatives, first_line
from evenhand.runtime.files import PathLike

T = TypeVar("T")


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        raw = Path(path).read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if wide else "utf-8-sig")
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except OSError as error:
        raise EvenhandError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise EvenhandError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvenhandError(f"{path} is not valid TOML: {first_line(error)}.") from error


def check_settings(content: dict[str, Any], shape: type[T], origin: str) -> T:
    _check_keys(content, shape, origin, "")
    try:
        return msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise EvenhandError(f"{origin}: {str(error).replace('$.', '')}.") from error


def _check_keys(content: object, shape: Any, origin: str, prefix: str) -> None:
    if not isinstance(content, dict):
        return
    if typing.get_origin(shape) is dict:
        known = dict.fromkeys(content, typing.get_args(shape)[1])
    elif isinstance(shape, type) and issubclass(shape, msgspec.Struct):
        known = {field.name: field.type for field in msgspec.structs.fields(shape)}
    else:
        return
    for key, value in content.items():
        if key not in known:
            raise EvenhandError(f"{origin}: unknown setting {prefix + key!r}. {alternatives(key, known)}")
        _check_keys(value, known[key], origin, f"{prefix}{key}.")
