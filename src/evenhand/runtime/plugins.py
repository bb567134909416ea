"""Loading a user's own Python object by name."""

import importlib
import runpy
import sys
from pathlib import Path

from evenhand.errors import EvenhandError, first_line


def load_named(reference: str) -> object:
    """`FILE.py:NAME`, or `MODULE:NAME` for a module that is installed or in the working folder."""
    module, _, name = reference.rpartition(":")
    if not module:
        raise EvenhandError(f"Write {reference!r} as FILE.py:NAME or MODULE:NAME.")
    sys.path.append(str(Path.cwd()))
    try:
        names = runpy.run_path(module) if module.endswith(".py") else vars(importlib.import_module(module))
    except Exception as error:
        raise EvenhandError(f"Cannot load {module}: {type(error).__name__}: {first_line(error)}.") from error
    if name not in names:
        raise EvenhandError(f"{module} defines nothing named {name!r}.")
    return names[name]
