"""Table 1, from a corpus by training or from logs of games already played."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evenhand.arguments import PathLike, several
from evenhand.data.images import ImageStore
from evenhand.errors import EvenhandError
from evenhand.guesswhat.algorithms import Algorithm, load_algorithms
from evenhand.guesswhat.data import prepared
from evenhand.guesswhat.data.corpus import read_corpus
from evenhand.guesswhat.data.features import find_features
from evenhand.guesswhat.data.games import find_files
from evenhand.guesswhat.options import RunOptions, TableOptions
from evenhand.guesswhat.results.building import TableBuilder
from evenhand.guesswhat.results.logs import read_log
from evenhand.guesswhat.results.records import PlayedGames, example_games
from evenhand.guesswhat.results.table import Table1
from evenhand.guesswhat.settings import load_settings
from evenhand.runtime.process import require_extra
from evenhand.runtime.progress import log
from evenhand.systems.options import Compute

_KIND = "GuessWhat?!"


def run_experiment(source: Path, folder: Path, options: RunOptions, showing: TableOptions, compute: Compute) -> Table1:
    settings = load_settings(options.preset, options.set)
    algorithms = load_algorithms(options.algorithm)
    seeds = range(options.seeds)
    grouping = showing.grouping
    require_extra("guesswhat", "The GuessWhat?! experiment")
    find_files(source)
    feature_file = find_features(source, Path(options.features) if options.features else None)
    pictures = ImageStore(showing.images)
    identity = {
        "kind": _KIND,
        "settings": settings,
        "data": prepared.source_fingerprints(source, feature_file),
        "groups": [grouping.matcher.fingerprint, grouping.match],
    }

    from evenhand.guesswhat.experiment import Experiment
    from evenhand.training.runs import PREPARED, claim_folder
    from evenhand.training.team import join_team

    with join_team(compute) as (hardware, team), claim_folder(folder, identity, team):
        if team.leads and not prepared.is_prepared(folder / PREPARED):
            prepared.prepare(source, feature_file, folder / PREPARED, settings.least_word_count)
        team.wait()
        experiment = Experiment(folder, settings, grouping.matcher, hardware, team, compute.checkpoint_seconds)
        data = experiment.data
        log.info(f"{len(data.corpus.games):,} games, {len(data.vocabulary):,} tokens in the vocabulary ({hardware}).")
        logs = experiment.run(algorithms, seeds)
        changes = "".join(f", {key} = {value}" for key, value in (options.set or {}).items())
        setting = f"Preset {Path(options.preset).stem}{changes}; test split."
        played = PlayedGames(data.corpus, logs, grouping.matcher)
        table = TableBuilder(played, grouping).build(setting, paired_seeds=True)
        table.curves = experiment.curves(list(logs), seeds)
        return _saved(table, played, pictures, showing.study, folder if team.leads else None)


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
    table = TableBuilder(played, showing.grouping).build("Evaluated from game logs.", paired_seeds=False)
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
