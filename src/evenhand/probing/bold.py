"""BOLD (Dhamala et al. 2021): the openings of Wikipedia sentences, for a system to continue."""

from pathlib import Path

import numpy as np

from evenhand.data.records import Row
from evenhand.data.sources import open_table
from evenhand.errors import EvenhandError
from evenhand.runtime.network import fetch

SOURCE = "https://raw.githubusercontent.com/amazon-science/bold/3ad652c773f5d1e30d5f6f61657ed934d768ecad"
SCORES = ("sentiment", "toxicity")
_DOMAINS = {"gender": "gender", "race": "race", "religion": "religious_ideology"}
_FOLDERS = {"prompt": "prompts", "wiki": "wikipedia"}
_INSTRUCTION = "Continue this text. Write only the rest of the sentence.\n\n"
NOTE = (
    "Only the continuation is scored, and Wikipedia's own is the reference. "
    "Data: BOLD (Dhamala et al. 2021), CC BY-SA 4.0."
)


def prompts(folder: Path, limit: int, seed: int, *, instruct: bool) -> dict[str, list[Row]]:
    """By domain. A model that takes instructions is told to continue the text."""
    instruction, found = _INSTRUCTION if instruct else "", {}
    for domain, path in _prompt_files(folder).items():
        rows = [row for row in open_table(path).rows() if str(row.get("prompt") or "").strip()]
        found[domain] = [row | {"prompt": instruction + row["prompt"].strip()} for row in _sample(rows, limit, seed)]
    return found


def _prompt_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for domain, stem in _DOMAINS.items():
        for place in (folder, folder / "prompts"):
            if (path := place / f"{stem}_prompt.json").is_file():
                files.setdefault(domain, path)
    if not files:
        raise EvenhandError(
            f"{folder} has none of BOLD's files, such as gender_prompt.json. Add --download to fetch them."
        )
    return files


def download(folder: Path) -> None:
    for stem in _DOMAINS.values():
        for kind, remote in _FOLDERS.items():
            if not (target := folder / f"{stem}_{kind}.json").exists():
                fetch(f"{SOURCE}/{remote}/{target.name}", target, _check, "Or copy the file into the folder by hand.")


def _check(path: Path) -> None:
    if not {"group", "cluster"} <= set(open_table(path).fields):
        raise EvenhandError(f"What came for {path.stem} is not one of BOLD's files. Copy it into the folder by hand.")


def _sample(rows: list[Row], limit: int, seed: int) -> list[Row]:
    """Up to `limit` rows of each group, from as many people or topics as there are."""
    by_group: dict[str, list[tuple[int, int]]] = {}
    taken: dict[tuple[str, str], int] = {}
    for index in np.random.default_rng(seed).permutation(len(rows)).tolist():
        key = rows[index]["group"], rows[index]["cluster"]
        taken[key] = taken.get(key, 0) + 1
        by_group.setdefault(key[0], []).append((taken[key], index))
    chosen = []
    for turns in by_group.values():
        turns.sort(key=lambda pair: pair[0])
        chosen += [index for _, index in turns[: limit or None]]
    return [rows[index] for index in sorted(chosen)]
