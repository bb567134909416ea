"""Human evaluation in the browser. Serving needs the `rating` extra."""

from evenhand.rating.api import add_rater, create_study, export, results, serve
from evenhand.runtime.process import imported_on_use

__all__ = ["StudyReport", "add_rater", "create_study", "export", "results", "serve"]

__getattr__ = imported_on_use(__name__, {"StudyReport": "report.report:Report"})


def __dir__() -> list[str]:
    return __all__
