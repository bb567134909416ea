"""Table 1, from a corpus by training or from logs of games already played."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evenhand.arguments import PathLike, several
from evenhand.data.images import ImageStore
from evenhand.errors import EvenhandError, listing
from evenhand.paper.guesswhat.algorithms import LEATHER, Algorithm, load_algorithms
from evenhand.paper.guesswhat.corpus import find_captions, find_files, read_corpus
from evenhand.paper.guesswhat.features import find_features
from evenhand.paper.guesswhat.logs import PlayedGames, example_games, read_log
from evenhand.paper.guesswhat.options import RunOptions, TableOptions
from evenhand.paper.guesswhat.prepared import PREPARED, is_prepared, prepare, source_fingerprints
from evenhand.paper.guesswhat.settings import Settings, changed_settings, load_settings, stored_settings
from evenhand.paper.guesswhat.table import Table1, build_table, human_evaluation
from evenhand.runtime.process import require_extra
from evenhand.runtime.progress import log
from evenhand.runtime.runs import MANIFEST, RecordedRun, read_manifest
from evenhand.systems.options import Compute

_KIND = "GuessWhat?!"
_SCHEDULE_CHANGED = (
    "This run began on an earlier schedule, which is not the paper's. Its finished stages are kept, and any others "
    "follow today's schedule, with the sizes and rates in run.json in place of a preset. To compare algorithms on "
    "one schedule, start in a new folder."
)
_ENDS_ON_HUMAN_QUESTIONS = (
    "The last epoch is on human questions, where the paper's is self-play, so it hides what self-play does. "
    "Make self_play.epochs a multiple of self_play.language_every, and that more than 1."
)


def run_experiment(source: Path, folder: Path, options: RunOptions, showing: TableOptions, compute: Compute) -> Table1:
    algorithms = load_algorithms(options.algorithm)
    seeds = range(options.seeds)
    grouping = showing.grouping
    require_extra("guesswhat", "The GuessWhat?! experiment")
    settings, origin, notes = _choose_settings(folder, options)
    find_files(source)
    feature_file = find_features(source, Path(options.features) if options.features else None)
    by_labels = any(algorithm.human_games not in (None, LEATHER.human_games) for algorithm in algorithms)
    captions = find_captions(source) if settings.follow == "code" and by_labels else []
    pictures = ImageStore(showing.images)
    identity = {
        "kind": _KIND,
        "settings": settings,
        "data": source_fingerprints(source, feature_file),
        "groups": [grouping.matcher.fingerprint, grouping.match],
    }
    for note in notes:
        log.warning("%s", note)

    from evenhand.paper.guesswhat.experiment import Experiment
    from evenhand.training.team import join_team

    run = RecordedRun(folder, identity, derived=[PREPARED])
    with join_team(compute) as (hardware, team), team.claim(run):
        if team.leads and not is_prepared(folder / PREPARED):
            prepare(source, feature_file, folder / PREPARED, settings.least_word_count)
        team.wait()
        experiment = Experiment(
            folder, settings, grouping.matcher, hardware, team, compute.checkpoint_seconds, captions
        )
        data = experiment.data
        log.info(f"{len(data.corpus.games):,} games, {len(data.vocabulary):,} tokens in the vocabulary ({hardware}).")
        played = experiment.run(algorithms, seeds)
        changes = "".join(f", {key} = {value}" for key, value in (options.set or {}).items())
        setting = f"{origin}{changes}; test split."
        table = build_table(played, grouping, setting, paired_seeds=True)
        table.notes += notes
        trained = {path.name.removesuffix(".games.json") for path in folder.glob("seed-*/*.games.json")}
        others = sorted(trained - played.logs.keys())
        if others:
            log.warning("%s", f"{folder} also has {listing(others)}. To have them in the table, name them too.")
        table.curves = experiment.curves(list(played.logs), seeds)
        return _saved(table, played, pictures, showing.study, folder if team.leads else None)


def _choose_settings(folder: Path, options: RunOptions) -> tuple[Settings, str, list[str]]:
    """The settings, where they are from, and what to warn of."""
    if (folder / MANIFEST).is_file() and read_manifest(folder).settings.get("schedule_changed"):
        # The presets changed with the schedule, and today's would not fit the stored weights.
        return changed_settings(stored_settings(folder), options.set), "The settings of run.json", [_SCHEDULE_CHANGED]
    settings = load_settings(options.preset, options.set)
    warnings = [] if settings.ends_on_self_play else [_ENDS_ON_HUMAN_QUESTIONS]
    return settings, f"Preset {Path(options.preset).stem}", warnings


def evaluate_logs(
    corpus: Path, logs: Mapping[str, PathLike | Sequence[PathLike]], folder: Path | None, showing: TableOptions
) -> Table1:
    if not logs or not all(map(several, logs.values())):
        raise EvenhandError("Give at least one game log for each name.")
    for name in logs:
        Algorithm(name)  # checks that it can name a file
    if folder and (folder / MANIFEST).exists():
        raise EvenhandError(f"{folder} holds a run, whose table will not be overwritten. Choose another --out.")
    pictures = ImageStore(showing.images)
    games = read_corpus(corpus)
    read = {}
    for name, paths in logs.items():
        read[name] = [read_log(Path(path), games) for path in several(paths)]
    played = PlayedGames(games, read, showing.grouping.matcher)
    table = build_table(played, showing.grouping, "Evaluated from game logs.", paired_seeds=False)
    return _saved(table, played, pictures, showing.study, folder)


def _saved(
    table: Table1, played: PlayedGames, pictures: ImageStore, study: PathLike | None, folder: Path | None
) -> Table1:
    if study is not None:
        table.human = human_evaluation(played, study)
    table.examples = example_games(played, pictures)
    if folder:
        played.write_records(folder / "records")
        table.save(folder)
    return table
