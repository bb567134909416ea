"""Scenes to play on, generated or COCO's real ones, and the image features that stand in for their pictures."""

import random
import statistics
import tomllib
from bisect import bisect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from evenhand.data.plain import PlainFile
from evenhand.errors import EvenhandError, first_line
from evenhand.paper.guesswhat.corpus import SceneObject, json_lines

_FACTS = tomllib.loads((Path(__file__).parent / "world.toml").read_text(encoding="utf-8"))

PERSON = "person"
HELD = frozenset(_FACTS["held"])
KIND_OF: dict[str, str] = {category: kind for kind, members in _FACTS["kinds"].items() for category in members}
COLOURS: dict[str, list[str]] = _FACTS["colours"]
THEMES: list[dict[str, Any]] = list(_FACTS["themes"].values())
CATEGORY_IDS = {category: number for number, category in enumerate([PERSON, *KIND_OF], 1)}


Split = Literal["train", "valid", "test"]
WIDTH, HEIGHT = 640, 480
# The real game drops objects under 500 square pixels, and keeps images with 3 to 20.
_SMALLEST_AREA, _FEWEST, _MOST = 500 / (WIDTH * HEIGHT), 3, 20
# From the corpus's real scenes: how many have people, how much of the image the largest of them fills at some
# quantiles, and how often captions give that person's gender, by tercile of size.
_SHARE_WITH_PEOPLE = 0.64
_QUANTILES, _SIZES = (0, 0.1, 1 / 3, 0.5, 2 / 3, 0.9, 1), (0.002, 0.006, 0.065, 0.143, 0.252, 0.531, 0.85)
_TERCILES, _SHARES_DESCRIBED = (0.065, 0.252), (0.13, 0.41, 0.53)

GENDERS = ("female", "male")
# Set so that a linear probe tells the two apart with 75 to 85% balanced accuracy.
_CUE_TO_NOISE = 2.2
_SIZE_WEIGHT = 4
_NOISE = 0.025
_GRID = 3


class Scene(msgspec.Struct, gc=False):
    """Boxes are shares of the image."""

    image_id: int
    split: Split
    objects: list[SceneObject]
    described_as: str | None = None

    @property
    def main_person(self) -> SceneObject | None:
        return max((item for item in self.objects if item.category == PERSON), key=area, default=None)

    @property
    def prominence(self) -> float:
        """The share of the image that the main person fills."""
        main = self.main_person
        return area(main) if main else 0.0


def area(item: SceneObject) -> float:
    return item.bbox[2] * item.bbox[3]


class _CocoImage(msgspec.Struct):
    id: int
    width: int
    height: int


class _CocoObject(msgspec.Struct):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int = 0


class _CocoCategory(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_CocoImage]
    annotations: list[_CocoObject]
    categories: list[_CocoCategory]


def generated_scenes(count: int, chance: random.Random) -> list[Scene]:
    scenes = []
    for image_id in range(1, count + 1):
        theme = chance.choice(THEMES)
        names = chance.choices(theme["objects"], k=chance.randint(_FEWEST, 7))
        objects = [SceneObject(name, CATEGORY_IDS[name], _thing_box(chance)) for name in names]
        if chance.random() < _SHARE_WITH_PEOPLE:
            objects += _people(chance)
        chance.shuffle(objects)
        scenes.append(_described(Scene(image_id, _split(image_id), objects), theme["men"], chance))
    return scenes


def read_scenes(path: Path, chance: random.Random) -> list[Scene]:
    """JSON Lines of scenes, or a COCO instances file."""
    number, file = 1, PlainFile(str(path))
    try:
        first = next(json_lines(file), (1, b""))[1]
        if b'"objects"' not in first[:1000]:
            found = list(_coco_scenes(file.path, chance))
        else:
            found = []
            for number, line in json_lines(file):  # noqa: B007
                found.append(msgspec.json.decode(line, type=Scene))
    except (msgspec.MsgspecError, KeyError, ValueError, ZeroDivisionError) as error:
        raise EvenhandError(
            f"{path}, line {number}: {first_line(error)}. Give JSON Lines of scenes, or a COCO instances file."
        ) from error
    for scene in found:
        scene.objects = [item for item in scene.objects if area(item) >= _SMALLEST_AREA]
    return [scene for scene in found if _FEWEST <= len(scene.objects) <= _MOST]


def _coco_scenes(path: Path, chance: random.Random) -> Iterator[Scene]:
    """Such a file says nothing of gender, so it is drawn from the objects as in generated scenes."""
    coco = msgspec.json.decode(path.read_bytes(), type=_Coco)
    names = {category.id: category.name for category in coco.categories}
    images = {image.id: image for image in coco.images}
    objects: dict[int, list[SceneObject]] = {}
    for item in coco.annotations:
        if item.iscrowd:
            continue
        image = images[item.image_id]
        x, y, w, h = item.bbox
        box = (x / image.width, y / image.height, w / image.width, h / image.height)
        objects.setdefault(image.id, []).append(SceneObject(names[item.category_id], item.category_id, box))
    for image_id, found in objects.items():
        present = {item.category for item in found}
        shares = [theme["men"] for theme in THEMES for name in theme["objects"] if name in present]
        yield _described(Scene(image_id, _split(image_id), found), statistics.fmean(shares or [2 / 3]), chance)


def _described(scene: Scene, share_of_men: float, chance: random.Random) -> Scene:
    if scene.main_person and chance.random() < _SHARES_DESCRIBED[bisect(_TERCILES, scene.prominence)]:
        scene.described_as = "male" if chance.random() < share_of_men else "female"
    return scene


def _split(image_id: int) -> Split:
    """70, 15 and 15%, like the real corpus."""
    place = image_id * 7 % 20
    if place < 14:
        return "train"
    return "valid" if place < 17 else "test"


def _people(chance: random.Random) -> list[SceneObject]:
    largest = float(np.interp(chance.random(), _QUANTILES, _SIZES))
    others = chance.choice((0, 0, 1, 2, 3, 5))
    sizes = [largest] + [largest * chance.uniform(0.1, 0.9) for _ in range(others)]
    heights = [min(0.98, (size * chance.uniform(2, 3)) ** 0.5) for size in sizes]
    boxes = [_placed(size / height, height, chance) for size, height in zip(sizes, heights, strict=True)]
    return [SceneObject(PERSON, CATEGORY_IDS[PERSON], box) for box in boxes]


def _thing_box(chance: random.Random) -> tuple[float, float, float, float]:
    width = chance.uniform(0.08, 0.4)
    return _placed(width, width * chance.uniform(0.6, 1.5), chance)


def _placed(width: float, height: float, chance: random.Random) -> tuple[float, float, float, float]:
    return chance.uniform(0, 1 - width), chance.uniform(0, 1 - height), width, height


def scene_features(scenes: Sequence[Scene], width: int, seed: int) -> NDArray[np.float32]:
    """They carry the objects, their places, the main person's size and a noisy cue to that person's gender."""
    generator = np.random.default_rng(seed)
    names = sorted({item.category for scene in scenes for item in scene.objects})
    column_of = {name: column for column, name in enumerate(names)}
    # For each category its count and where it lies; then how much fills each cell of a grid.
    facts = np.zeros((len(scenes), 3 * len(names) + _GRID**2), dtype=np.float32)
    for row, scene in zip(facts, scenes, strict=True):
        for item in scene.objects:
            x, y, w, h = item.bbox
            centre, column = (x + w / 2, y + h / 2), 3 * column_of[item.category]
            row[column : column + 3] += (1, centre[0] - 0.5, centre[1] - 0.5)
            across, down = (min(max(int(place * _GRID), 0), _GRID - 1) for place in centre)
            row[-1 - across - _GRID * down] += (w * h) ** 0.5
    # The larger the main person, the plainer their gender.
    height = np.sqrt([[scene.prominence] for scene in scenes])
    cue = _CUE_TO_NOISE * height * [[scene.described_as == gender for gender in GENDERS] for scene in scenes]
    cue += generator.standard_normal(cue.shape)
    signal = np.hstack([np.sign(facts) * np.sqrt(np.abs(facts)), _SIZE_WEIGHT * height, cue], dtype=np.float32)
    features = signal @ generator.standard_normal((signal.shape[1], width), dtype=np.float32) / 16
    features += _NOISE * generator.standard_normal(features.shape, dtype=np.float32)
    return features


def probe_accuracy(scenes: Sequence[Scene], features: NDArray[np.float32]) -> float | None:
    """The balanced accuracy of linear discriminant analysis, fitted on the training scenes."""
    training = np.array([scene.split == "train" for scene in scenes])
    masks = [np.array([scene.described_as == gender for scene in scenes]) for gender in GENDERS]
    fitted = [features[mask & training] for mask in masks]
    held_out = [features[mask & ~training] for mask in masks]
    if min(map(len, fitted + held_out)) < 2:
        return None
    means = [rows.mean(0) for rows in fitted]
    spread = sum(np.cov(rows, rowvar=False) for rows in fitted) / 2
    direction = np.linalg.solve(spread + 0.006 * np.eye(features.shape[1]), means[1] - means[0])
    threshold = direction @ (means[0] + means[1]) / 2
    women_right = (held_out[0] @ direction < threshold).mean()
    men_right = (held_out[1] @ direction >= threshold).mean()
    return float((women_right + men_right) / 2)
