"""A user's own Python function as a scorer."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

import polars as pl

from evenhand.arguments import several
from evenhand.errors import EvenhandError, alternatives
from evenhand.measures.base import Part, Scorer
from evenhand.runtime.functions import UserFunction
from evenhand.runtime.progress import log

_OFFERED: tuple[Part, ...] = ("reference", "prompt", "turns", "groups")


def from_function(source: Callable[..., float | None] | str) -> Scorer:
    """It takes a text, and then by name whichever parts of the record it wants."""
    function = UserFunction(source)
    reads = _parts_wanted(function)

    def attempt(text: str, **parts: Any) -> float | Exception | None:
        try:
            return function.call(text, **parts)
        except Exception as error:
            return error

    def score(samples: pl.DataFrame) -> list[float | Exception | None]:
        return [attempt(**sample) for sample in samples.iter_rows(named=True)]

    signature = f"python:{function.name}" + (f"#{function.identity}" if function.identity else "")
    return Scorer(function.name, signature, score, reads, running=function.running)


def _parts_wanted(function: UserFunction) -> tuple[Part, ...]:
    try:
        parameters = inspect.signature(function.call).parameters
    except ValueError:  # some built-in functions have no signature
        return ()
    # A parameter with a default is the function's own setting, whatever its name. `reference` was always given.
    others = [p for p in list(parameters.values())[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    wanted = [p.name for p in others if p.default is Parameter.empty or p.name == "reference"]
    wanted = [name for name in wanted if name == "reference" or _wrappers_pass_on(function.call, name)]
    for name in wanted:
        if name not in _OFFERED:
            raise EvenhandError(
                f"The score {function.name} needs {name!r}, which is no part of a record. "
                + alternatives(name, _OFFERED)
            )
    for parameter in others:
        if parameter.name in _OFFERED and parameter.name not in wanted and parameter.default is None:
            log.warning("%s", f"The score {function.name} is not given {parameter.name!r} while that has a default.")
    return tuple(part for part in _OFFERED if part in wanted)


def _wrappers_pass_on(function: Callable[..., Any], name: str) -> bool:
    """A decorator shows the signature of the function inside it, though it may supply an argument itself."""
    while hasattr(function, "__wrapped__"):
        if name not in _OFFERED:
            return False
        if code := getattr(function, "__code__", None):
            takes_it = name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            names_it = any(name in found for found in map(several, code.co_consts))
            if not takes_it and (names_it or not code.co_flags & inspect.CO_VARKEYWORDS):
                return False
        function = function.__wrapped__
    return True
