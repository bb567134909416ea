"""The manual's runnable examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from evenhand.guesswhat.settings import load_settings
from evenhand.lexicons import load_lexicons

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language, code in re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_examples(cli, tmp_path, language, code):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if language == "sh":
        for command in code.splitlines():
            assert cli(*shlex.split(command)[1:]).status == 0
    elif language == "python":
        exec(code, {})
    else:
        (tmp_path / "own.toml").write_text(code)
        assert load_lexicons(["own.toml"]) if "[groups" in code else load_settings("own.toml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
