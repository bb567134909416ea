from typing import Annotated

import typer

from evenhand.cli import flags
from evenhand.cli.output import check_outputs, deliver


def report(
    saved: Annotated[str, typer.Argument(metavar="JSON", help="A file written by audit --json.")],
    html: flags.Html = None,
    markdown: flags.Markdown = None,
) -> None:
    """Show a saved audit again.

    \b
    Example:
      evenhand report audit.json --html report.html
    """
    from evenhand.report import Report

    check_outputs([html, markdown], [saved])
    loaded = Report.load(saved)
    deliver(loaded, (html, loaded.to_html), (markdown, loaded.to_markdown))
