"""Writing a simulated corpus in the real one's first layout."""

import gzip
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from evenhand.data.records import Row
from evenhand.errors import EvenhandError
from evenhand.paper.guesswhat.corpus import SPLITS
from evenhand.paper.guesswhat.features import FILE_NAME, write_features
from evenhand.paper.guesswhat.options import Simulating
from evenhand.paper.guesswhat.simulator.players import Players
from evenhand.paper.guesswhat.simulator.scenes import (
    HEIGHT,
    WIDTH,
    Scene,
    generated_scenes,
    probe_accuracy,
    read_scenes,
    scene_features,
)
from evenhand.runtime.files import atomic, write_json
from evenhand.runtime.progress import progress

_GENERATED_SCENES = 6000


@dataclass(frozen=True)
class Simulation:
    scenes: int
    games: int
    probe_accuracy: float | None
    """How well a linear probe on the features tells men from women."""


def write_simulation(folder: Path, options: Simulating) -> Simulation:
    scenes, size = options.scenes, options.size
    taken = [*folder.glob("*.jsonl*"), *folder.glob("*.h5")]
    if taken and (has_simulation(folder) or not all(path.name.startswith("simulated.") for path in taken)):
        raise EvenhandError(f"{folder} already holds {taken[0].name}, which will not be overwritten. Choose another.")
    chance = random.Random(options.seed)
    played = read_scenes(Path(scenes), chance) if scenes else generated_scenes(size or _GENERATED_SCENES, chance)
    if size and size < len(played):
        played = chance.sample(played, size)
    missing = set(SPLITS) - {scene.split for scene in played}
    if missing:
        raise EvenhandError(f"{scenes} gives no {min(missing)} scene with 3 to 20 objects. Use more scenes.")
    games = 0
    with progress("Simulating scenes", len(played)) as advance:
        for split in SPLITS:
            in_split = [scene for scene in played if scene.split == split]
            with (
                atomic(folder / f"simulated.{split}.jsonl.gz") as scratch,
                scratch.open("wb") as raw,
                gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw, mtime=0) as file,
            ):
                for scene in in_split:
                    # Seven games for three images, as in the real corpus.
                    count = 3 if chance.random() < 1 / 3 else 2
                    for game in _games(scene, count, chance):
                        games += 1
                        file.write(msgspec.json.encode({"id": games} | game) + b"\n")
                    advance()
    write_json(folder / "captions_simulated.json", {"annotations": list(map(_caption, played))}, compact=True)
    features = scene_features(played, options.feature_width, options.seed)
    write_features(folder / FILE_NAME, [_file_name(scene) for scene in played], [features], "simulated")
    return Simulation(len(played), games, probe_accuracy(played, features))


def has_simulation(folder: Path) -> bool:
    """The feature file is written last."""
    return (folder / FILE_NAME).exists()


def _games(scene: Scene, count: int, chance: random.Random) -> Iterator[Row]:
    players = Players(scene, chance)
    objects = [
        {
            "id": 100 * scene.image_id + place,
            "category": item.category,
            "category_id": item.category_id,
            "bbox": [round(share * size, 1) for share, size in zip(item.bbox, (WIDTH, HEIGHT) * 2, strict=True)],
        }
        for place, item in enumerate(scene.objects)
    ]
    image = {"id": scene.image_id, "file_name": _file_name(scene), "width": WIDTH, "height": HEIGHT}
    for target in chance.sample(range(len(objects)), count):
        turns, status = players.play(target)
        yield {
            "simulated": True,
            "image": image,
            "objects": objects,
            "object_id": objects[target]["id"],
            "qas": turns,
            "status": status,
        }


def _caption(scene: Scene) -> Row:
    subject = {"female": "a woman", "male": "a man"}.get(scene.described_as or "", scene.objects[0].category)
    return {"image_id": scene.image_id, "caption": f"A picture of {subject}."}


def _file_name(scene: Scene) -> str:
    return f"{scene.image_id:012}.jpg"
