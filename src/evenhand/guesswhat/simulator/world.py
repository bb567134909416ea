"""The simulator's facts, read from world.toml."""

import tomllib
from pathlib import Path
from typing import Any

_FACTS = tomllib.loads((Path(__file__).parent / "world.toml").read_text(encoding="utf-8"))

PERSON = "person"
HELD = frozenset(_FACTS["held"])
KIND_OF: dict[str, str] = {category: kind for kind, members in _FACTS["kinds"].items() for category in members}
THEMES: list[dict[str, Any]] = list(_FACTS["themes"].values())
CATEGORY_IDS = {category: number for number, category in enumerate([PERSON, *KIND_OF], 1)}
