"""Writes every file that follows from the options and docstrings: `python -m tools.generate`."""

from tools.public import ROOT
from tools.reference import api_page, settings_page
from tools.stubs import stub


def generated_files():
    files = {ROOT / "docs" / "api.md": api_page(), ROOT / "docs" / "settings.md": settings_page()}
    for module in ("evenhand", "evenhand.rating", "evenhand.guesswhat"):
        files[ROOT.joinpath("src", *module.split("."), "__init__.pyi")] = stub(module)
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
