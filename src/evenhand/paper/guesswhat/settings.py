"""An experiment's settings: a named preset or a TOML file, with single values changed."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, listing
from evenhand.runtime.runs import MANIFEST, read_manifest
from evenhand.runtime.settings import about, check_settings, read_toml

_PRESETS = Path(__file__).parent / "presets"
Size = Annotated[int, msgspec.Meta(ge=1)]


class Shapes(msgspec.Struct):
    word_embedding: Annotated[Size, about("Numbers for each word.")]
    encoder: Annotated[Size, about("The width of the encoder's LSTM.")]
    state: Annotated[Size, about("The width of the encoder's output, the generator's LSTM and the guesser.")]
    category_embedding: Annotated[Size, about("Numbers for each category of object.")]
    image_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1), about("The share of image features dropped in training.")]
    forget_bias: Annotated[float, about("Added to the LSTMs' forget gates at the start, so that they remember.")] = 0.0


class Stage(msgspec.Struct):
    epochs: Annotated[Size, about("Passes over the data.")]
    batch_size: Annotated[Size, about("Questions in each update; in self-play, also games.")]
    learning_rate: Annotated[float, msgspec.Meta(gt=0, le=1), about("Adam's.")]

    def rate_at(self, epochs_done: float) -> float:
        return self.learning_rate


class OracleStage(Stage):
    word_embedding: Annotated[Size, about("Numbers for each word.")]
    lstm: Annotated[Size, about("The width of its LSTM.")]
    category_embedding: Annotated[Size, about("Numbers for each category of object.")]
    layers: Annotated[list[Size], about("The widths of its hidden layers.")]


class Pretraining(Stage):
    guesser_every: Annotated[Size, about("The guesser trains in the first epoch of this many.")]
    cooling_epochs: Annotated[
        int, msgspec.Meta(ge=0), about("Last epochs, over which the learning rate falls to 0.")
    ] = 0

    def rate_at(self, epochs_done: float) -> float:
        cooling = min(self.cooling_epochs, self.epochs)
        if not cooling:
            return self.learning_rate
        return self.learning_rate * min(1, (self.epochs - epochs_done) / cooling)


class SelfPlay(Stage):
    language_every: Annotated[Size, about("The first epoch of this many is on human questions.")]


class Settings(msgspec.Struct):
    least_word_count: Annotated[Size, about("How often a word must occur to be in the vocabulary.")]
    turns: Annotated[Size, about("Questions in a played game.")]
    validation_games: Annotated[Size, about("Most games on which each epoch is validated.")]
    questioner: Shapes
    oracle: OracleStage
    pretraining: Pretraining
    self_play: SelfPlay
    follow: Annotated[Literal["paper", "code"], about("paper, or code for the authors' code where the two differ.")] = (
        "paper"
    )

    @property
    def ends_on_self_play(self) -> bool:
        return not is_turn(self.self_play.epochs, self.self_play.language_every)


def is_turn(epoch: int, every: int) -> bool:
    """Whether this is the first of `every` epochs. They count from 1."""
    return (epoch - 1) % every == 0


def load_settings(preset: PathLike, changes: Mapping[str, Any] | None = None) -> Settings:
    return changed_settings(check_settings(_read(preset), Settings, str(preset)), changes)


def stored_settings(folder: Path) -> Settings:
    """Those of the run in `folder`."""
    return check_settings(read_manifest(folder).settings.get("settings", {}), Settings, str(folder / MANIFEST))


def changed_settings(settings: Settings, changes: Mapping[str, Any] | None) -> Settings:
    """`changes` has dotted keys, such as "self_play.epochs"."""
    content = msgspec.to_builtins(settings)
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        content = _merged(content, value)
    return check_settings(content, Settings, "--set")


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    changes = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        if re.fullmatch(r"[A-Za-z][\w-]*", value.strip()):  # a shell takes the quotes off a word
            value = f'"{value.strip()}"'
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            raise EvenhandError(f"Write --set {assignment!r} as KEY=VALUE, as in self_play.epochs=20.") from None
    return changes


def _read(preset: PathLike, *, named_only: bool = False) -> dict[str, Any]:
    names = sorted(path.stem for path in _PRESETS.glob("*.toml"))
    if preset in names:
        content = read_toml(_PRESETS / f"{preset}.toml")
    elif not named_only and Path(preset).is_file():
        content = read_toml(preset)
    else:
        files = "" if named_only else ", or a TOML file"
        raise EvenhandError(f"There is no preset {str(preset)!r}. Give one of {listing(names)}{files}.")
    if "base" not in content:
        return content
    base = _read(str(content.pop("base")), named_only=True)
    return _merged(base, content)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged
