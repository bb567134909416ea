"""The public interface, one fact a line. `python -m tests.interface` prints it."""

import dataclasses
import importlib
import inspect

import typer

from evenhand.cli import app
from evenhand.report.printable import Printable

MODULES = ("evenhand", "evenhand.theory", "evenhand.guesswhat", "evenhand.rating")
BUILT_BY_USERS = ("Algorithm",)


def commands(command=None, path=()):
    """Each command that does something, by its words."""
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        return {" ".join(path): command}
    return {k: v for name, inner in command.commands.items() for k, v in commands(inner, (*path, name)).items()}


def flag_lines():
    for name, command in commands().items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield f"evenhand {name}" + "".join(f" {p.metavar}" for p in arguments)
        for option in (p for p in command.params if p.param_type_name == "option"):
            default = "required" if option.required else repr(option.default)
            spellings = "/".join(option.opts + option.secondary_opts)
            yield f"evenhand {name} {spellings}{'...' * option.multiple} {default}"


def _signature_lines(name, function):
    yield name
    for place, found in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        prefix = {found.KEYWORD_ONLY: "", found.VAR_POSITIONAL: "*"}.get(found.kind, f"{place}:")
        yield f"{name}({prefix}{found.name}{'' if found.default is found.empty else f'={found.default!r}'})"


def _class_lines(name, kind):
    yield from _signature_lines(name, kind) if kind.__name__ in BUILT_BY_USERS else [name]
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    views = vars(Printable) if issubclass(kind, Printable) else ()
    for member in dict.fromkeys([*fields, *getattr(kind, "__struct_fields__", ()), *vars(kind), *views]):
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            yield from _signature_lines(f"{name}.{member}", value) if inspect.isroutine(value) else [f"{name}.{member}"]


def python_lines(modules=MODULES):
    for module in map(importlib.import_module, modules):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield from _class_lines(name, value)
            else:
                yield from _signature_lines(name, value) if inspect.isfunction(value) else [name]


def lines():
    return [*python_lines(), *flag_lines()]


if __name__ == "__main__":
    print("\n".join(lines()))
