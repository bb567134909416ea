"""The design of a rating study. The first studies recorded their input otherwise, under the same format version.

What they lack can be told only from that input, so they are brought up to date when they are reopened on it.
"""

from collections.abc import Callable, Collection
from typing import Any

Content = dict[str, Any]

_FIELDS_ADDED_BY_LAYOUTS = ("messages", "chosen_reply")
_EVERY_SETTING = {"title", "instructions", "questions", "consent"}


def design_on_its_input(design: Content, today: Content, hash_rows: Callable[[Collection[str]], list[str]]) -> Content:
    """`today` has the `inputs` and `simulated` of a new study of that input. Whatever really differs is left as it is.

    `hash_rows` gives each table's hash without some of its fields.
    """
    inputs, wanted = dict(design["inputs"]), today["inputs"]
    if inputs.get("rows") != wanted["rows"] and inputs.get("rows") == hash_rows(_FIELDS_ADDED_BY_LAYOUTS):
        inputs |= {"rows": wanted["rows"], "fields": wanted["fields"]}
    # They listed the default questions and texts among the user's own.
    questions = inputs.get("questions")
    lists_defaults = isinstance(questions, dict) and questions.keys() == _EVERY_SETTING
    if lists_defaults and wanted["questions"] and questions | wanted["questions"] == questions:
        inputs["questions"] = wanted["questions"]
    return design | {"inputs": inputs, "simulated": design["simulated"] or today["simulated"]}
