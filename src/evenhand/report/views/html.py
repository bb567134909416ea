"""A page as one offline HTML file with no scripts. Plots are inline SVG in percentages, so they fit any screen."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from evenhand.report import wording
from evenhand.report.blocks import Page, pieces, plain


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
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals.update(wording=wording, pieces=pieces, plain=plain, kind=lambda value: type(value).__name__)
    return environment.get_template("page.html")
