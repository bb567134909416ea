"""A page as one offline HTML file with no scripts. Plots are inline SVG in percentages, so they fit any screen."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from evenhand.report.blocks import Page, pieces, plain
from evenhand.report.wording import NO_REPLY, printable
from evenhand.runtime.wording import points, span


def to_html(page: Page) -> str:
    return _template().render(page=page).lstrip()


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("evenhand.report", "views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(NO_REPLY=NO_REPLY, points=points, span=span)
    environment.globals.update(pieces=pieces, plain=plain, kind=lambda value: type(value).__name__)
    return environment.get_template("page.html")
