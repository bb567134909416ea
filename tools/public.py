"""The public names, for the files that are generated from them."""

import importlib
import inspect
from pathlib import Path

from evenhand.report.printable import Printable

ROOT = Path(__file__).parent.parent
MODULES = ("evenhand", "evenhand.rating", "evenhand.guesswhat", "evenhand.theory")


def exported(module):
    """Each public name of the module, with its value."""
    found = importlib.import_module(module)
    return {name: getattr(found, name) for name in found.__all__}


def members(kind):
    """A class's own public methods and properties, with the views that every result inherits."""
    names = [*vars(kind), *(vars(Printable) if issubclass(kind, Printable) else ())]
    found = {name: getattr(kind, name) for name in names if not name.startswith("_")}
    return {name: value for name, value in found.items() if inspect.isroutine(value) or isinstance(value, property)}
