"""The functions of `evenhand.guesswhat`. Each imports its work when it is called, so that `--help` is quick."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from evenhand.arguments import PathLike
from evenhand.data.options import Grouping, Images
from evenhand.paper.guesswhat.options import Downloading, RunOptions, Simulating, TableOptions
from evenhand.runtime.options import Only, Option, public
from evenhand.runtime.process import require_extra
from evenhand.systems.options import Compute, ModelName, OnDevice

if TYPE_CHECKING:
    from evenhand.paper.guesswhat.profile import Profile
    from evenhand.paper.guesswhat.simulator.writing import Simulation
    from evenhand.paper.guesswhat.table import Table1

_Corpus = Annotated[PathLike, Option("A folder with the train, valid and test games.", "CORPUS")]
_NewCorpus = Annotated[PathLike, Option("The folder for the corpus.", "DIR")]
_CHECKPOINT_EVERY_MINUTE = Compute(checkpoint_seconds=60)


@public
def download(out: _NewCorpus, *, downloading: Downloading) -> list[Path]:
    """Put the three game files in `out`, and with `images` COCO's two zip files. A stopped download resumes.

    Example:
        >>> len(evenhand.guesswhat.download("copy", source="corpus"))
        3
    """
    from evenhand.paper.guesswhat.downloading import download_corpus

    return download_corpus(Path(out), downloading)


@public
def simulate(out: _NewCorpus, *, simulating: Simulating) -> "Simulation":
    """Play scripted games on `size` scenes: generated ones, or a sample from the file `scenes`.

    Example:
        >>> evenhand.guesswhat.simulate("simulated", size=100).scenes
        100
    """
    require_extra("guesswhat", "Simulating games")
    from evenhand.paper.guesswhat.simulator.writing import write_simulation

    return write_simulation(Path(out), simulating)


@public
def profile(corpus: _Corpus, *, grouping: Annotated[Grouping, Only("words")]) -> "Profile":
    """Count a corpus's games and groups, and the share that DS keeps.

    Example:
        >>> list(evenhand.guesswhat.profile("corpus").splits["train"].groups)
        ['female', 'male']
    """
    from evenhand.paper.guesswhat.profile import count_corpus

    return count_corpus(Path(corpus), grouping.matcher)


@public
def extract_features(
    corpus: Annotated[PathLike | None, Option("A folder of games. Without it, every image.", "CORPUS")] = None,
    *,
    images: Images = (),
    out: Annotated[PathLike | None, Option("Default: features.h5 in the corpus folder.", "FILE")] = None,
    model: ModelName = "microsoft/resnet-152",
    batch_size: Annotated[int, Option("Images at a time.", least=1)] = 32,
    compute: OnDevice,
) -> Path:
    """Features of the corpus's images, or with no corpus of every image in `images`. It resumes.

    Example:
        >>> evenhand.guesswhat.extract_features("corpus", images=["train2014.zip", "val2014.zip"])  # doctest: +SKIP
    """
    require_extra("guesswhat", "Extracting features")
    from evenhand.paper.guesswhat.features import extract, plan_extraction

    store, names, target = plan_extraction(corpus, images, out)
    extract(store, names, target, str(model), batch_size, compute.device)
    return target


@public
def run(
    corpus: _Corpus,
    *,
    out: Annotated[PathLike, Option("A new folder, or an earlier run to resume or add to.", "DIR")],
    options: RunOptions,
    table: TableOptions,
    compute: Compute = _CHECKPOINT_EVERY_MINUTE,
) -> "Table1":
    """Take a corpus to Table 1 in the folder `out`. Called again, it does only what is missing.

    Example:
        >>> table = evenhand.guesswhat.run("corpus", out="runs/demo", preset="demo", seeds=1, algorithm=["CL", "DS"])
        >>> [row.algorithm for row in table.rows]
        ['CL', 'DS']
    """
    from evenhand.paper.guesswhat.running import run_experiment

    return run_experiment(Path(corpus), Path(out), options, table, compute)


@public
def evaluate(
    corpus: _Corpus,
    logs: Annotated[
        Mapping[str, PathLike | Sequence[PathLike]], Option("Logs with one name are its seeds.", "[NAME=]LOG")
    ],
    *,
    out: Annotated[PathLike | None, Option("Write the table, report and records here.", "DIR")] = None,
    table: TableOptions,
) -> "Table1":
    """Table 1 from logs of played games, the authors' or ours: for each name, one log or one a seed.

    Example:
        >>> table = evenhand.guesswhat.evaluate("corpus", {"ours": "runs/demo/seed-0/DS.games.json"})
        >>> table.rows[0].algorithm
        'ours'
    """
    require_extra("guesswhat", "The GuessWhat?! report")
    from evenhand.paper.guesswhat.running import evaluate_logs

    return evaluate_logs(Path(corpus), logs, Path(out) if out else None, table)


@public
def play(
    run: Annotated[PathLike, Option("The folder of a run.", "RUN")],
    *,
    algorithm: Annotated[str, Option("Whose questioner to play against.")] = "LEATHER",
    seed: Annotated[int, Option("Which seed's.")] = 0,
    game: Annotated[int | None, Option("The game whose scene to use. Default: a random test game.", "ID")] = None,
) -> bool:
    """Answer a trained questioner in the terminal. True if it finds your object.

    Example:
        >>> evenhand.guesswhat.play("runs/demo", algorithm="DS")  # doctest: +SKIP
    """
    require_extra("guesswhat", "Playing")
    from evenhand.paper.guesswhat.play import play_against

    return play_against(Path(run), algorithm, seed, game)


@public
def demo(
    out: Annotated[PathLike, Option("Where the corpus, models and report go.", "DIR")] = "evenhand-demo",
) -> "Table1":
    """The whole experiment on a small simulated corpus, with one seed.

    Example:
        >>> print(evenhand.guesswhat.demo("evenhand-demo"))  # doctest: +SKIP
    """
    require_extra("guesswhat", "The demo")
    from evenhand.paper.guesswhat.simulator.writing import has_simulation
    from evenhand.runtime.progress import log

    corpus = Path(out) / "corpus"
    if not has_simulation(corpus):
        log.info("Simulating a corpus.")
        simulate(corpus)
    table = run(corpus, out=Path(out) / "run", preset="demo", seeds=1)
    table.save(out)
    return table
