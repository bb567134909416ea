"""The options of the experiment. What a preset sets is in `settings`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from evenhand.arguments import PathLike
from evenhand.data.options import AddedStudy, Grouping, Images
from evenhand.paper.guesswhat.algorithms import Algorithm
from evenhand.runtime.options import Only, Option, Seed


@dataclass(frozen=True)
class RunOptions:
    """What is trained."""

    preset: Annotated[PathLike, Option("paper, small, demo or a TOML file.", "NAME|FILE")] = "paper"
    set: Annotated[
        Mapping[str, Any] | None, Option("Change single settings, such as self_play.epochs.", "KEY=VALUE")
    ] = None
    algorithm: Annotated[
        Sequence[str | Algorithm], Option("CL, LEATHER, DS, TD or FILE.py:NAME. Default: the first four.")
    ] = ()
    seeds: Annotated[int, Option("How many seeds, from 0 up.", least=1)] = 3
    features: Annotated[PathLike | None, Option("Image features. Default: those in the corpus folder.", "FILE")] = None


@dataclass(frozen=True)
class TableOptions:
    """What goes into Table 1 and its report, besides the played games."""

    images: Images = ()
    grouping: Annotated[Grouping, Only("words", "match")] = field(default_factory=Grouping)
    study: AddedStudy = None


@dataclass(frozen=True)
class Simulating:
    scenes: Annotated[PathLike | None, Option("Real scenes: a COCO instances file, or JSON Lines.", "FILE")] = None
    size: Annotated[int | None, Option("How many scenes. Default: all real ones, or 6000 generated.", least=20)] = None
    feature_width: Annotated[int, Option("Numbers for each image.", least=2)] = 128
    seed: Seed = 0


@dataclass(frozen=True)
class Downloading:
    source: Annotated[PathLike, Option("The place that has the three game files.", "URL|DIR")] = (
        "https://florian-strub.com"
    )
    images: Annotated[bool, Option("Also fetch COCO's two zip files (about 20 GB).")] = False
    image_source: Annotated[PathLike, Option("The place that has the zip files.", "URL|DIR")] = (
        "http://images.cocodataset.org/zips"
    )
