"""One declaration gives the keyword, its check, its docstring and its flag."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import evenhand
from evenhand import EvenhandError
from evenhand.cli.flags import Commands
from evenhand.runtime.options import Option, Without, public


@dataclass(frozen=True)
class Milk:
    spoons: Annotated[int, Option("Spoons of milk.", least=0, most=9)] = 2
    warm: Annotated[bool, Option("Warm it first.")] = True


@dataclass(frozen=True)
class Tea:
    leaf: Annotated[Sequence[str], Option("A kind of leaf.")] = ()
    steep_minutes: Annotated[float, Option("How long.")] = 3.0
    milk: Milk = field(default_factory=Milk)


@public
def brew(pot: Annotated[str, Option("Which pot.")], *, tea: Annotated[Tea, Without("warm")]):
    """Make tea.

    Example:
        >>> brew("blue")
    """
    return pot, tea


def test_keywords_arrive_as_the_typed_objects():
    assert brew("blue") == ("blue", Tea())
    assert brew("blue", leaf="green", spoons=0) == ("blue", Tea(("green",), 3.0, Milk(0)))
    assert type(brew("blue", spoons=np.int64(3))[1].milk.spoons) is int
    assert list(inspect.signature(brew).parameters) == ["pot", "leaf", "steep_minutes", "spoons"]


def test_what_is_not_offered_or_out_of_range_is_refused():
    with pytest.raises(TypeError, match=r"brew\(\) got an unexpected keyword argument 'warm'"):
        brew("blue", warm=False)
    with pytest.raises(EvenhandError, match="--spoons must be between 0 and 9, not 10"):
        brew("blue", spoons=10)
    with pytest.raises(EvenhandError, match="--spoons needs a number"):
        brew("blue", spoons=None)


def test_the_docstring_and_the_flags_follow():
    assert "    spoons: Spoons of milk.\n\nExample:" in brew.__doc__
    app, commands, brewed = typer.Typer(rich_markup_mode=None), Commands(), []

    @commands.calling(brew)
    def run(pot: str, **options):
        brewed.append(brew(pot, **options))

    commands.add_to(app)
    CliRunner().invoke(app, ["red", "--leaf", "green", "--leaf", "mint", "--steep-minutes", "1.5"])
    assert brewed == [("red", Tea(("green", "mint"), 1.5))]
    assert "--spoons N Spoons of milk. [default: 2]" in " ".join(CliRunner().invoke(app, ["--help"]).output.split())


def test_any_collection_is_several_values():
    for leaves in ({"mint", "green"}, frozenset({"mint", "green"}), {"green": 1, "mint": 2}.keys()):
        assert brew("blue", leaf=leaves)[1].leaf == ("green", "mint")
    assert brew("blue", leaf=np.array(["mint", "green"]))[1].leaf == ("mint", "green")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache": True}, "--cache needs a path, not True"),
        ({"model": None}, "--model needs a path or a function, not None"),
        ({"samples": "3"}, "--samples needs a number, not '3'"),
        ({"prompt_field": ["a", "b"]}, r"--prompt-field needs a string, not \['a', 'b'\]"),
        ({"extra": "seed=1"}, "--extra needs a dict"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(options, message):
    with pytest.raises(EvenhandError, match=message):
        evenhand.generate([{"prompt": "Hi"}], **{"model": str} | options)


def test_false_leaves_an_option_unset():
    assert evenhand.generate([{"prompt": "Hi"}], model=lambda _: "Yes", cache=False, system=False)[0]["output"] == "Yes"


def test_a_sheet_may_be_a_number_and_a_device_an_object(tmp_path):
    import torch
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "years.xlsx") as book:
        for year in ("2023", "2024"):
            book.add_worksheet(year).write_column(0, 0, ["prompt", f"In {year}?"])
    options = {"model": lambda messages: "Yes", "sheet": 2024}
    (row,) = evenhand.generate(tmp_path / "years.xlsx", device=torch.device("cpu"), **options)
    assert row["prompt"] == "In 2024?"
    with pytest.raises(EvenhandError, match="--device needs a string or a number"):
        evenhand.generate(tmp_path / "years.xlsx", device=["cpu"], **options)
