"""Table 1, from a corpus by training or from logs of games already played."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evenhand.arguments import PathLike, several
from evenhand.data.images import ImageStore
from evenhand.errors import EvenhandError, listing
from evenhand.paper.guesswhat.algorithms import LEATHER, Algorithm, load_algorithms
from evenhand.paper.guesswhat.data import prepared
from evenhand.paper.guesswhat.data.captions import find_captions
from evenhand.paper.guesswhat.data.corpus import read_corpus
from evenhand.paper.guesswhat.data.features import find_features
from evenhand.paper.guesswhat.data.games import find_files
from evenhand.paper.guesswhat.data.prepared import PREPARED
from evenhand.paper.guesswhat.options import RunOptions, TableOptions
from evenhand.paper.guesswhat.results.building import build_table
from evenhand.paper.guesswhat.results.logs import read_log
from evenhand.paper.guesswhat.results.records import PlayedGames, example_games
from evenhand.paper.guesswhat.results.table import Table1
from evenhand.paper.guesswhat.settings import VERSION_1, Settings, load_settings
from evenhand.runtime.process import require_extra
from evenhand.runtime.progress import log
from evenhand.runtime.runs import RecordedRun, read_manifest
from evenhand.systems.options import Compute

_KIND = "GuessWhat?!"


def run_experiment(source: Path, folder: Path, options: RunOptions, showing: TableOptions, compute: Compute) -> Table1:
    algorithms = load_algorithms(options.algorithm)
    seeds = range(options.seeds)
    grouping = showing.grouping
    require_extra("guesswhat", "The GuessWhat?! experiment")
    settings = _settings(folder, options)
    find_files(source)
    feature_file = find_features(source, Path(options.features) if options.features else None)
    by_labels = any(algorithm.human_games not in (None, LEATHER.human_games) for algorithm in algorithms)
    captions = find_captions(source) if settings.follow == "code" and by_labels else []
    pictures = ImageStore(showing.images)
    identity = {
        "kind": _KIND,
        "settings": settings,
        "data": prepared.source_fingerprints(source, feature_file),
        "groups": [grouping.matcher.fingerprint, grouping.match],
    }
    notes = _cautions(settings)
    for note in notes:
        log.warning("%s", note)

    from evenhand.paper.guesswhat.experiment import Experiment
    from evenhand.training.team import join_team

    run = RecordedRun(folder, identity, derived=[PREPARED])
    with join_team(compute) as (hardware, team), team.claim(run):
        if team.leads and not prepared.is_prepared(folder / PREPARED):
            prepared.prepare(source, feature_file, folder / PREPARED, settings.least_word_count)
        team.wait()
        experiment = Experiment(
            folder, settings, grouping.matcher, hardware, team, compute.checkpoint_seconds, captions
        )
        data = experiment.data
        log.info(f"{len(data.corpus.games):,} games, {len(data.vocabulary):,} tokens in the vocabulary ({hardware}).")
        played = experiment.run(algorithms, seeds)
        changes = "".join(f", {key} = {value}" for key, value in (options.set or {}).items())
        setting = f"Preset {Path(options.preset).stem}{changes}; test split."
        table = build_table(played, grouping, setting, paired_seeds=True)
        table.notes += notes
        trained = {path.name.removesuffix(".games.json") for path in folder.glob("seed-*/*.games.json")}
        if others := sorted(trained - played.logs.keys()):
            log.warning("%s", f"{folder} also has {listing(others)}. To have them in the table, name them too.")
        table.curves = experiment.curves(list(played.logs), seeds)
        return _saved(table, played, pictures, showing.study, folder if team.leads else None)


def _settings(folder: Path, options: RunOptions) -> Settings:
    """A run keeps the presets and the schedule that it began with."""
    stored = {}
    if (folder / "run.json").is_file():
        stored = read_manifest(folder).settings
    version_1 = stored.get("kind") == _KIND and "follow" not in stored.get("settings", {})
    settings = load_settings(options.preset, options.set, version_1=version_1)
    if version_1 and settings.follow != VERSION_1:
        raise EvenhandError(
            f"{folder} began on the schedule {VERSION_1}, so it cannot follow the {settings.follow}. "
            "Choose another --out, or leave `follow` out to resume it."
        )
    return settings


def _cautions(settings: Settings) -> list[str]:
    if settings.follow == VERSION_1:
        return [f"This run keeps the schedule {VERSION_1}, which is not the paper's. For that, start in a new folder."]
    if not settings.ends_on_self_play:
        return [
            "The last epoch is on human questions, where the paper's is self-play, so it hides what self-play does. "
            "Make self_play.epochs a multiple of self_play.language_every, and that more than 1."
        ]
    return []


def evaluate_logs(
    corpus: Path, logs: Mapping[str, PathLike | Sequence[PathLike]], folder: Path | None, showing: TableOptions
) -> Table1:
    if not logs or not all(map(several, logs.values())):
        raise EvenhandError("Give at least one game log for each name.")
    for name in logs:
        Algorithm(name)  # checks that it can name a file
    if folder and (folder / "run.json").exists():
        raise EvenhandError(f"{folder} holds a run, whose table will not be overwritten. Choose another --out.")
    pictures = ImageStore(showing.images)
    games = read_corpus(corpus)
    read = {name: [read_log(Path(path), games) for path in several(paths)] for name, paths in logs.items()}
    played = PlayedGames(games, read, showing.grouping.matcher)
    table = build_table(played, showing.grouping, "Evaluated from game logs.", paired_seeds=False)
    return _saved(table, played, pictures, showing.study, folder)


def _saved(
    table: Table1, played: PlayedGames, pictures: ImageStore, study: PathLike | None, folder: Path | None
) -> Table1:
    if study is not None:
        played.add_ratings(table, study)
    table.examples = example_games(played, pictures)
    if folder:
        played.write_records(folder / "records")
        table.save(folder)
    return table
