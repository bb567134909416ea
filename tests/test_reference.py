"""Every public function is documented, its example runs, and the files made from those are up to date."""

import doctest
import importlib
import inspect
import json
import shutil
from functools import partial
from pathlib import Path

import pytest

import evenhand
from tools.generate import generated_files
from tools.public import MODULES, ROOT, exported, members
from tools.reference import Docstring


def documented():
    """Whatever users call with arguments."""
    for module in MODULES:
        for name, value in exported(module).items():
            if inspect.isfunction(value) or value is evenhand.guesswhat.Algorithm:
                yield f"{module}.{name}", value
            elif inspect.isclass(value):
                methods = {key: found for key, found in members(value).items() if inspect.isroutine(found)}
                yield from ((f"{name}.{key}", found) for key, found in methods.items() if parameters(found))


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


FUNCTIONS = dict(documented())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_docstring_gives_the_parameters_and_an_example(name):
    docstring = Docstring.of(FUNCTIONS[name])
    assert list(docstring.arguments) == parameters(FUNCTIONS[name])
    assert docstring.description and name.rpartition(".")[2] + "(" in docstring.example


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_example_runs(name, tmp_path, monkeypatch, request):
    """With stand-ins for what is large. Those that need a person, a download or minutes are marked to skip."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1" / "study.sqlite", "rated.sqlite")
    text, fixture = Docstring.of(FUNCTIONS[name]).example, request.getfixturevalue
    if "add_rater" in text:
        evenhand.rating.create_study("examples/replies.csv", study="study.sqlite")
    if "flan-t5" in text:
        text = text.replace("google/flan-t5-small", fixture("tiny_models")["chat"])
    if '"corpus"' in text:
        shutil.copytree(fixture("corpus"), "corpus")
    if "runs/demo/" in text:
        shutil.copytree(fixture("finished")[0], "runs/demo")
    if 'preset="demo"' in text:
        importlib.import_module("torch")  # here, since doctest would take the light run's skip for an error
        text = text.replace('"demo"', repr(str(fixture("tiny"))))
    example = doctest.DocTestParser().get_doctest(text, {"evenhand": evenhand, "json": json, "Path": Path}, name, "", 0)
    report = []
    doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert example.examples and not report, "".join(report)


def test_the_generated_files_are_up_to_date():
    read = partial(Path.read_text, encoding="utf-8")
    assert [path.name for path, text in generated_files().items() if read(path) != text] == [], "Run: make docs"
