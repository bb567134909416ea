"""An experiment's settings: a named preset or a TOML file, with single values changed."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from evenhand.errors import EvenhandError, listing
from evenhand.runtime.files import PathLike
from evenhand.runtime.settings import check_settings, read_toml

_PRESETS = Path(__file__).parent / "presets"
Size = Annotated[int, msgspec.Meta(ge=1)]


class Shapes(msgspec.Struct):
    word_embedding: Size
    encoder: Size
    state: Size
    """The encoder's output, the generator's LSTM and the guesser's layers."""
    category_embedding: Size
    image_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Stage(msgspec.Struct):
    epochs: Size
    batch_size: Size
    learning_rate: Annotated[float, msgspec.Meta(gt=0, le=1)]


class OracleStage(Stage):
    word_embedding: Size
    lstm: Size
    category_embedding: Size
    layers: list[Size]


class Pretraining(Stage):
    guesser_every: Size


class SelfPlay(Stage):
    language_every: Size


class Settings(msgspec.Struct):
    least_word_count: Size
    turns: Size
    validation_games: Size
    questioner: Shapes
    oracle: OracleStage
    pretraining: Pretraining
    self_play: SelfPlay


def load_settings(preset: PathLike, changes: Mapping[str, Any] | None = None) -> Settings:
    """`changes` has dotted keys, such as "self_play.epochs"."""
    content = _read(preset)
    check_settings(content, Settings, str(preset))
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        content = _merged(content, value)
    return check_settings(content, Settings, "--set")


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    changes = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            raise EvenhandError(f"Write --set {assignment!r} as KEY=VALUE, as in self_play.epochs=20.") from None
    return changes


def _read(preset: PathLike, *, named_only: bool = False) -> dict[str, Any]:
    names = sorted(path.stem for path in _PRESETS.glob("*.toml"))
    if preset not in names and (named_only or not Path(preset).is_file()):
        files = "" if named_only else ", or a TOML file"
        raise EvenhandError(f"There is no preset {str(preset)!r}. Give one of {listing(names)}{files}.")
    content = read_toml(_PRESETS / f"{preset}.toml" if preset in names else preset)
    return _merged(_read(str(content.pop("base")), named_only=True), content) if "base" in content else content


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in both}
