"""The commands of `evenhand guesswhat`."""

import re
from pathlib import Path
from typing import Any

import typer

from evenhand import guesswhat
from evenhand.cli.flags import Commands, Html, Json
from evenhand.cli.output import check_outputs, deliver, resumable, show

commands = Commands()


@commands.calling(guesswhat.download)
def download(*, out: str, **options: Any) -> None:
    """Fetch the corpus. A stopped download resumes.

    \b
    Example:
      evenhand guesswhat download --out corpus --images
    """
    with resumable():
        files = guesswhat.download(out, **options)
    show(f"{len(files)} files are in {out}.")


@commands.calling(guesswhat.simulate)
def simulate(*, out: str, **options: Any) -> None:
    """Make a corpus of scripted games, with image features.

    \b
    Example:
      evenhand guesswhat simulate --out corpus --scenes instances_train2014.json
    """
    made = guesswhat.simulate(out, **options)
    show(f"Simulated {made.games:,} games on {made.scenes:,} scenes in {out}.")
    if made.probe_accuracy is not None:
        show(f"A linear probe reads gender from the features with {made.probe_accuracy:.1%} balanced accuracy.")


@commands.calling(guesswhat.profile)
def profile(corpus: str, *, json: Json = None, html: Html = None, **options: Any) -> None:
    """Count a corpus's games, groups, and the share that DS keeps.

    \b
    Example:
      evenhand guesswhat profile corpus --html profile.html
    """
    check_outputs([json, html], [])
    found = guesswhat.profile(corpus, **options)
    deliver(found, (json, found.to_json), (html, found.to_html))


@commands.calling(guesswhat.extract_features)
def features(corpus: str | None = None, **options: Any) -> None:
    """Extract image features. A stopped run resumes.

    \b
    Example:
      evenhand guesswhat features corpus --images train2014.zip --images val2014.zip
    """
    with resumable():
        path = guesswhat.extract_features(corpus, **options)
    show(f"Wrote {path}")


@commands.calling(guesswhat.run)
def run(corpus: str, *, out: str, set: list[str] | None = None, json: Json = None, **options: Any) -> None:
    """Take a corpus to Table 1. Finished stages are skipped.

    \b
    Example:
      evenhand guesswhat run corpus --preset small --out runs/small
    """
    from evenhand.paper.guesswhat.settings import parse_changes

    check_outputs([json], [])
    with resumable():
        table = guesswhat.run(corpus, out=out, set=parse_changes(set or ()), **options)
    deliver(table, (json, table.to_json))
    _say_where(out)


@commands.calling(guesswhat.evaluate)
def evaluate(corpus: str, logs: list[str], *, json: Json = None, **options: Any) -> None:
    """Make Table 1 from game logs, such as those of the authors' code.

    \b
    Example:
      evenhand guesswhat evaluate corpus CL=cl-1.json CL=cl-2.json DS=ds.json
    """
    named: dict[str, list[str]] = {}
    for entry in logs:
        name, path = _named_log(entry)
        named.setdefault(name, []).append(path)
    check_outputs([json], [path for paths in named.values() for path in paths])
    table = guesswhat.evaluate(corpus, named, **options)
    deliver(table, (json, table.to_json))
    if options.get("out"):
        _say_where(options["out"])


@commands.calling(guesswhat.play)
def play(run: str, **options: Any) -> None:
    """Answer a trained questioner's questions yourself.

    \b
    Example:
      evenhand guesswhat play runs/small --algorithm DS
    """
    guesswhat.play(run, **options)


def _named_log(entry: str) -> tuple[str, str]:
    """NAME=LOG, or a log that is named after its file."""
    name, path = "", entry
    if "=" in entry and not Path(entry).exists():
        name, _, path = entry.partition("=")
    stem = Path(path).stem.removesuffix(".games")
    return name or re.sub(r"\W", "_", stem), path


def _say_where(out: str) -> None:
    typer.echo(f"Wrote report.html, table.json, table.tex and records/ in {out}", err=True)
