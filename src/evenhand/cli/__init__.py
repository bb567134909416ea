"""The command line: parse the flags, call a function, and print its result."""

import logging
import os
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from evenhand._version import __version__
from evenhand.cli import commands, guesswhat, rate
from evenhand.cli.output import outliving_readers
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.process import own_process

_COULD_NOT_RUN = 2

_SUBCOMMANDS = {
    "rate": (rate.commands, "Have people judge systems' outputs in the browser."),
    "guesswhat": (guesswhat.commands, "Run the paper's experiment, the GuessWhat?! game."),
}


def make_app(wanted: Collection[str] | None = None) -> typer.Typer:
    """With flags for the `wanted` commands, or for all."""
    app = typer.Typer(
        help="Measure whether a dialogue system treats groups of people alike, and train it to.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands.commands.add_to(app, wanted)
    for name, (members, about) in _SUBCOMMANDS.items():
        inner = typer.Typer(help=about, no_args_is_help=True)
        members.add_to(inner, wanted)
        app.add_typer(inner, name=name)
    return app


def __getattr__(name: str) -> typer.Typer:
    """`app` is the whole command line, for tools that inspect it."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return make_app()


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"evenhand {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        _say(f"Warning: {message}" if record.levelno >= logging.WARNING else message)


def _say(message: str) -> None:
    print("".join(char if char.isprintable() else " " for char in message), file=sys.stderr, flush=True)


@outliving_readers()
def main(arguments: list[str] | None = None) -> None:
    log, handler = logging.getLogger("evenhand"), _ToStandardError()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # a console that is not UTF-8 must not end the run
    try:
        with own_process():
            make_app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="evenhand")
    except SystemExit as stop:
        # For any other pipe that breaks, typer's status is 1 too.
        if stop.code == 1 and isinstance(stop.__context__, BrokenPipeError):
            _say("Error: A pipe was closed before everything had been written to it.")
            sys.exit(_COULD_NOT_RUN)
        raise
    except KeyboardInterrupt:
        raise
    # Python's own status for a crash is 1, which a pipeline would read as "over the limit".
    # A panic in polars is not an Exception.
    except BaseException as error:
        if os.environ.get("EVENHAND_DEBUG"):
            raise
        unexpected = f"{type(error).__name__}: {first_line(error)}. Set EVENHAND_DEBUG=1 to see where."
        if isinstance(error, MemoryError):
            unexpected = "Out of memory. Split the input, or use JSON Lines with one record a line, which is streamed."
        _say(f"Error: {error if isinstance(error, EvenhandError) else unexpected}")
        sys.exit(_COULD_NOT_RUN)
    finally:
        log.removeHandler(handler)
