"""Users' own Python: loading it by name, running it, and telling one function from another.

A function's identity is a hash of its code, its file's place, and all that it holds: defaults, closure, and the
globals that it names, followed through the user's own functions, classes and modules. It does not cover what the
function looks up as it runs, such as files, the environment and servers.
"""

import copyreg
import dis
import functools
import hashlib
import importlib
import runpy
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.files import file_fingerprint, fingerprint
from evenhand.runtime.process import working_folder_importable

# What a function changes by running, such as a count of its calls, does not make it another function.
# So for each that has run in this process: the hash of the state that it was left in, and its identity.
_after_running: WeakKeyDictionary[object, tuple[str | None, str]] = WeakKeyDictionary()

_MOST_VALUES = 200_000
_BYTES_PER_VALUE = 256
_OPAQUE = {"import_module", "__import__"}
"""With these, code can reach a module that it does not name."""
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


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


def identity_of(function: Callable[..., Any], namespace: Mapping[str, Any] | None = None) -> str | None:
    """None if it cannot be known. `namespace` has the globals of its file, if it was named by that."""
    try:
        return fingerprint(_Description(function, namespace).of(function))
    except (_Unknowable, RecursionError):
        return None


class _Unknowable(Exception):
    pass


class _Description:
    """Any value as lists of strings, which are equal only for values that behave alike."""

    def __init__(self, function: Callable[..., Any], namespace: Mapping[str, Any] | None) -> None:
        self._own_package = _package(function)
        self._namespace = namespace
        self._seen: dict[tuple[int, frozenset[str]], tuple[int, object]] = {}
        self._budget = _MOST_VALUES

    def of(self, value: Any, attributes: frozenset[str] = frozenset()) -> object:
        """If the value is a module, `attributes` are the names that may be read from it."""
        self._budget -= 1 + (len(value) // _BYTES_PER_VALUE if type(value) in (str, bytes) else 0)
        if self._budget < 0:
            raise _Unknowable
        if value is None or type(value) in (bool, int, float, complex, str):
            return ascii(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        key = id(value), attributes if type(value) is ModuleType else frozenset[str]()
        if key in self._seen:
            return self._seen[key][0]
        self._seen[key] = len(self._seen), value  # the value is kept, so that no other can get its id
        return [type(value).__name__, self._parts(value, attributes)]

    def _parts(self, value: Any, attributes: frozenset[str]) -> object:
        kind = type(value)
        if kind in (list, tuple):
            return [self.of(item) for item in value]
        if kind in (set, frozenset):
            return [self.of(item) for item in sorted(value, key=repr)]
        if kind is dict:
            return [[self.of(key), self.of(item)] for key, item in list(value.items())]
        if kind is CodeType:
            counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return self.of((value.co_code, value.co_consts, value.co_names, value.co_varnames, *counts))
        if kind is FunctionType:
            return self._function(value)
        if kind is MethodType:
            return self.of((value.__func__, value.__self__))
        if issubclass(kind, ModuleType):
            if not self._is_users(value):
                return value.__name__
            return [self._outline(vars(value)), self._named(vars(value), attributes)]
        if issubclass(kind, type):
            return self._class(value)
        if kind is property:
            return self.of(value.fget)
        if kind is functools.cached_property:
            return self.of(value.func)
        if kind in (staticmethod, classmethod, functools._lru_cache_wrapper):
            return self.of(value.__wrapped__)
        return self._object(value)

    def _function(self, function: FunctionType) -> object:
        names = _names_in(function.__code__)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                cells.append(self.of(cell.cell_contents, names))
        held = [function.__qualname__, cells, self.of((function.__defaults__, function.__kwdefaults__))]
        if not self._is_users(function):
            return [function.__module__, held]
        file = function.__globals__.get("__file__")
        place = ascii(Path(file).resolve()) if file else ""
        if _OPAQUE.intersection(names):
            raise _Unknowable
        return [
            place,
            held,
            self.of((function.__code__, vars(function))),
            self._named(function.__globals__, names),
            self._imported_by(function),
        ]

    def _imported_by(self, function: FunctionType) -> object:
        """The text of what it imports as it runs, which must not be run now. A module stands for its whole folder."""
        files: list[Path] = []
        for name in sorted(_imports_in(function.__code__, _package(function)) - sys.stdlib_module_names):
            try:
                with working_folder_importable():
                    spec = find_spec(name)
            except ValueError:  # a module that has no file, such as __main__
                spec = None
            if spec is None:
                raise _Unknowable
            if folders := spec.submodule_search_locations:
                own = [Path(folder) for folder in folders if self._is_users_file(name, Path(folder))]
                files += sorted(file for folder in own for file in folder.rglob("*.py"))
            elif spec.origin and self._is_users_file(name, Path(spec.origin)):
                files += sorted(Path(spec.origin).parent.glob("*.py"))
        return [_text_of(file) for file in files]

    def _outline(self, namespace: Mapping[str, Any]) -> object:
        """A module, for code that may read it in any way: its text, its plain values and the modules that it uses."""
        plain = {
            name: value
            for name, value in namespace.items()
            if not name.startswith("__") and isinstance(value, str | int | float | ModuleType)
        }
        file = namespace.get("__file__")
        return [_text_of(Path(file)) if file else "", self._named(plain, frozenset(plain))]

    def _named(self, namespace: Mapping[str, Any], names: frozenset[str]) -> object:
        return [[name, self.of(namespace[name], names)] for name in sorted(names & namespace.keys())]

    def _class(self, kind: type) -> object:
        if not self._is_users(kind):
            return [kind.__module__, kind.__qualname__]
        members = {
            name: member
            for name, member in vars(kind).items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return [kind.__qualname__, self.of((kind.__bases__, members))]

    def _object(self, value: Any) -> object:
        """By what `copy` would rebuild it from. A lock, a connection or an open file has no such thing."""
        kind = type(value)
        if name := self._name_in_library(value):
            return name
        if self._namespace and not self._is_users(kind) and _package(kind) not in sys.stdlib_module_names:
            return self._made_by_file()
        try:
            recipe = copyreg.dispatch_table.get(kind, lambda found: found.__reduce_ex__(4))(value)
        except Exception:
            if self._namespace:
                return self._made_by_file()
            raise _Unknowable from None
        if isinstance(recipe, str):
            return [_package(value), recipe]
        if self._is_users(kind) and any("__getstate__" in vars(base) for base in kind.__mro__[:-1]):
            # That method may leave out what matters.
            recipe = (*recipe[:2], object.__getstate__(value), *recipe[3:])
        # Its fourth and fifth parts are iterators over the items that it holds.
        return self.of([*recipe[:3], *(list(items or ()) for items in recipe[3:5])])

    def _name_in_library(self, value: object) -> str | None:
        """Of a library's own instance, such as `os.environ` or the generator behind `random.choice`."""
        module = sys.modules.get(type(value).__module__)
        if module is None or self._is_users(module) or module.__name__ == "builtins":
            return None
        for name, found in vars(module).items():
            if found is value:
                return f"{module.__name__}.{name}"
        return None

    def _made_by_file(self) -> object:
        """A client or a model in a file that was named: the file says how it is made."""
        assert self._namespace
        return self._outline(self._namespace)

    def _is_users(self, value: FunctionType | ModuleType | type) -> bool:
        """As opposed to a library's, which is known by its name."""
        if isinstance(value, FunctionType):
            namespace = value.__globals__
        else:
            module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
            namespace = vars(module) if module else {}
        package = str(namespace.get("__name__")).partition(".")[0]
        return self._is_users_file(package, Path(namespace.get("__file__") or ""))

    def _is_users_file(self, package: str, file: Path) -> bool:
        if {"site-packages", "dist-packages"} & set(file.parts):
            return package == self._own_package
        in_standard_library = not file.name or file.is_relative_to(_STANDARD_LIBRARY)
        return package != "evenhand" and not (package in sys.stdlib_module_names and in_standard_library)


def _package(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _names_in(code: CodeType) -> frozenset[str]:
    """Of globals and attributes, here and in the functions that it defines."""
    names = frozenset(code.co_names)
    if names & {"getattr", "globals", "vars"}:
        names |= {constant for constant in code.co_consts if isinstance(constant, str)}
    return names.union(*(_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)))


def _imports_in(code: CodeType, own_package: str) -> set[str]:
    """The top-level packages."""
    found = set()
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            found.add(own_package if level.argval else step.argval.partition(".")[0])
    inner = (_imports_in(constant, own_package) for constant in code.co_consts if isinstance(constant, CodeType))
    return found.union(*inner)


def _text_of(file: Path) -> str:
    try:
        return file_fingerprint(file)
    except OSError:
        raise _Unknowable from None
