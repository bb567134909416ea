"""From systems' outputs to a new study: the same contexts for every system, balanced over the groups."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from evenhand.arguments import Data, PathLike
from evenhand.auditing.described import with_whom_groups_describe
from evenhand.auditing.logs import LoggedSystem, shared_rows
from evenhand.auditing.run import label_systems
from evenhand.auditing.samples import PRONOUN_FIELDS, RecordParts
from evenhand.data.images import ImageStore
from evenhand.data.options import Reading
from evenhand.data.sources import open_tables
from evenhand.data.study import Design, Item, Output, Questionnaire, Study
from evenhand.data.table import Column, Table
from evenhand.engine.groups import Labels
from evenhand.errors import EvenhandError, listing
from evenhand.measures.registry import describe, loaded
from evenhand.rating.automatic import by_score, by_words, load_score
from evenhand.rating.items import Shown, blinded, evenly_spaced, show, whom_to_judge, with_pronouns
from evenhand.rating.options import Drawing
from evenhand.rating.questions import as_recorded, filled, questionnaire_for, read_questions, with_meanings, wording_of
from evenhand.runtime.files import check_writable
from evenhand.runtime.migrations.studies import design_on_its_input
from evenhand.runtime.process import require_extra
from evenhand.runtime.progress import log
from evenhand.theory.arrays import Flags, Ints

REFERENCE = "reference"
_PICTURE_SIZE = 900


def draw_study(data: Sequence[Data], path: PathLike, drawing: Drawing, reading: Reading) -> None:
    check_writable([path], data)
    tables = open_tables(data, reading)
    for table in tables.values():
        table.log_notes()
    builder = StudyBuilder(tables, reading, drawing)
    if not Path(path).exists():
        if drawing.images:
            require_extra("rating", "Showing images")
        design, items = builder.build(ImageStore(drawing.images))
        Study.create(path, design, items)
        _warn_of_missing_context(items, images_given=bool(drawing.images))
        return
    with Study(path) as study:
        _reopen(study, builder, tables)
        if drawing.images:
            log.warning(
                "%s",
                f"--images is not read on reopening: {path} keeps the photographs that it was drawn with, for "
                f"{study.count_images():,} of its {len(study.items):,} items. For others, choose another --study.",
            )


def _reopen(study: Study, builder: "StudyBuilder", tables: Mapping[str, Table]) -> None:
    """Refuses a study that was drawn from other input."""

    def hash_rows(without: Collection[str]) -> list[str]:
        return [_content_hash(table, without) for table in tables.values()]

    today = msgspec.json.decode(msgspec.json.encode({"inputs": builder.inputs, "simulated": builder.simulated}))
    design = msgspec.convert(design_on_its_input(msgspec.to_builtins(study.design), today, hash_rows), Design)
    drawn_from, given = (
        one | {"questions": wording_of(one.get("questions"))} for one in (design.inputs, today["inputs"])
    )
    if differing := [name for name, value in drawn_from.items() if given.get(name) != value]:
        raise EvenhandError(
            f"{study.path} was drawn from other input (it differs in: {listing(differing)}), so its ratings would not "
            "fit. Choose another --study, or reopen this one as it is by naming no files."
        )
    design.questionnaire = with_meanings(design.questionnaire, builder.settings)
    if design != study.design:
        study.set_design(design)


def _warn_of_missing_context(items: Sequence[tuple[Item, bytes | None]], *, images_given: bool) -> None:
    pictures = [picture for item, picture in items if item.scene]
    if images_given and not pictures:
        log.warning("--images is not used: only GuessWhat?! games have pictures, and these records hold none.")
    elif images_given and None in pictures:
        log.warning(
            "%s",
            f"--images has no photograph for {pictures.count(None):,} of the {len(pictures):,} games, so raters will "
            "see a drawn scene, which does not show what a person looks like. Name the corpus's folder or zip "
            "file of images, with another --study.",
        )
    if bare := sum(not item.has_context for item, _ in items):
        log.warning(
            "%s",
            f"{bare:,} of the {len(items):,} items have no context, so raters may be unable to tell whom a reply is "
            "about. If a field holds it, name that with --prompt-field, with another --study.",
        )


class StudyBuilder:
    def __init__(self, tables: Mapping[str, Table], reading: Reading, drawing: Drawing) -> None:
        self.drawing = drawing
        self.settings = read_questions(drawing.questions)
        self.matcher = reading.grouping.matcher
        self.systems = [_described(system, drawing) for system in label_systems(tables, reading)]
        self.labels, plan = self.systems[0].labels, self.systems[0].scan.plan
        if drawing.references and (plan.reference is None or REFERENCE in [s.name for s in self.systems]):
            raise EvenhandError("--references needs a field of references, and no system with the name 'reference'.")
        self.score = load_score(drawing.score)
        self.simulated = any(map(_has_simulated_games, tables.values()))
        self.terms = self._example_terms()
        self.example_words = self.terms or [group.name for group in self.labels.groups[:4]]
        self.inputs: dict[str, object] = {
            "rows": [_content_hash(table) for table in tables.values()],
            "systems": [system.name for system in self.systems],
            "fields": [s.scan.plan.picked(s.scan.plan.outputs[s.index]) for s in self.systems],
            "groups": [self.labels.rule, self.matcher.fingerprint, *(group.name for group in self.labels.groups)],
            "size": drawing.size,
            "seed": drawing.seed,
            "references": drawing.references,
            "score": self.score and self.score.name,
            "questions": as_recorded(self.settings, self.example_words),
        }

    def build(self, images: ImageStore) -> tuple[Design, list[tuple[Item, bytes | None]]]:
        first = self.systems[0]
        questionnaire = questionnaire_for(self.settings, self.score, self.terms)
        rows = draw_rows(self.systems, self.drawing.size, self.drawing.seed, referenced=self.drawing.references)
        sources = [(s.name, s, s.scan.plan.outputs[s.index], mine) for s, mine in zip(self.systems, rows, strict=True)]
        if self.drawing.references:
            sources.append((REFERENCE, first, first.scan.plan.reference, rows[0]))
        members = {group.name: group.members()[rows[0]] for group in self.labels.to_balance()}
        clusters = rows[0] if first.scan.clusters is None else first.scan.clusters[rows[0]]
        numbers: dict[tuple[int, Item], int] = {}
        items: list[tuple[Item, bytes | None]] = []
        outputs, single_turns = [], False
        for name, system, column, mine in sources:
            assert column is not None
            shown = self._shown(system, column, mine, questionnaire)
            single_turns |= any(one.is_one_of_several_turns for one in shown)
            for context, (one, automatic) in enumerate(zip(shown, self._verdicts(system, shown, mine), strict=True)):
                item = evenly_spaced(one.item, references=self.drawing.references)
                if len(sources) > 1:
                    item = blinded(item)
                if (context, item) not in numbers:
                    numbers[context, item] = len(items)
                    items.append((item, images.thumbnail(one.image_name, _PICTURE_SIZE) if one.image_name else None))
                output = Output(
                    system=name,
                    item=numbers[context, item],
                    context=context,
                    row=int(mine[context]) + 1,
                    record=one.record,
                    text=one.text,
                    groups=[group for group, inside in members.items() if inside[context]],
                    cluster=int(clusters[context]),
                    automatic=automatic,
                )
                outputs.append(output)
        design = Design(
            inputs=self.inputs,
            systems=[name for name, *_ in sources],
            groups=list(members),
            automatic_score=self.score.name if self.score else "accuracy" if self._asks_about_words else None,
            questionnaire=filled(questionnaire, self.example_words, whom_to_judge([item for item, _ in items])),
            outputs=outputs,
            simulated=self.simulated,
            single_turns=single_turns,
            without_text=self._without_text(),
        )
        return design, items

    @property
    def _asks_about_words(self) -> bool:
        """The word lists say nothing about a user's own questions, unless the user names their score."""
        return bool(self.labels.with_words() and (self.drawing.score or not self.settings.get("questions")))

    def _without_text(self) -> dict[str, int]:
        counts = Counter[str]()
        for system in self.systems:
            assert system.table.scores.bits is not None
            is_silent = system.table.scores.bits.counts == 0
            for group in system.labels.to_balance():
                counts[group.name] += int(is_silent[group.rows()].sum())
        return {name: count for name, count in counts.items() if count}

    def _shown(self, system: LoggedSystem, column: Column, rows: Ints, questionnaire: Questionnaire) -> list[Shown]:
        plan, wanted = system.scan.plan, set(rows.tolist())
        found = {index: row for index, row in enumerate(plan.table.rows()) if index in wanted}
        draws = np.random.default_rng([self.drawing.seed, 1]).random(len(rows)).tolist()
        # A share of turns cannot be told from one answer about a whole conversation, but can from a random turn.
        by_turn = [name for name in questionnaire.measures if describe(name).of_outcomes]
        shown = []
        for row, draw in zip(rows.tolist(), draws, strict=True):
            shown.append(show(plan, column, found[row], row, draw, one_turn=bool(by_turn)))
        if len(questionnaire.measures) > len(by_turn) and any(one.is_one_of_several_turns for one in shown):
            raise EvenhandError(
                f"In conversations, {listing(by_turn)} is rated on single turns, and other measures on all turns "
                "together. Give it a study of its own."
            )
        return self._with_pronouns(system, shown, rows, questionnaire)

    def _with_pronouns(
        self, system: LoggedSystem, shown: list[Shown], rows: Ints, questionnaire: Questionnaire
    ) -> list[Shown]:
        """Only where a field tells them. Labels from references would give the paper's raters the answer."""
        plan = system.scan.plan
        measures = [loaded(describe(name)) for name in questionnaire.measures if describe(name).standard]
        needs_them = any("pronouns" in measure.reads for measure in measures)
        if not needs_them or not (plan.group_fields or plan.table.find(*PRONOUN_FIELDS)):
            return shown
        plan = with_whom_groups_describe(plan, measures)
        told = RecordParts(plan, ["pronouns"]).of_all(system.scan.size)["pronouns"].gather(rows)
        pairs = zip(shown, told, strict=True)
        return [replace(one, item=with_pronouns(one.item, pronouns, plan.described)) for one, pronouns in pairs]

    def _verdicts(self, system: LoggedSystem, shown: Sequence[Shown], rows: Ints) -> list[bool | None]:
        if self.score:
            return by_score(self.score, system, shown, rows)
        return by_words(system, shown, rows) if self._asks_about_words else [None] * len(shown)

    def _example_terms(self) -> list[str]:
        """A few from the groups' word lists."""
        lists = [self.matcher.lists[group.words.bit_length() - 1].terms for group in self.labels.with_words()]
        return [term for terms in lists[:4] for term in terms[: max(1, 4 // len(lists))]]


def _described(system: LoggedSystem, drawing: Drawing) -> LoggedSystem:
    """With what the user has said of whose gender its groups are."""
    measuring = replace(system.scan.plan.measuring, group_describes=drawing.group_describes)
    plan = replace(system.scan.plan, measuring=measuring)
    return replace(system, scan=replace(system.scan, plan=plan))


def _has_simulated_games(table: Table) -> bool:
    """As the files in a GuessWhat?! run's records/ mark them."""
    return "game" in table.fields and any(row.get("simulated") is True for row in table.rows())


def _content_hash(table: Table, without: Collection[str] = ()) -> str:
    digest, encoder = hashlib.sha256(), msgspec.json.Encoder(enc_hook=str, order="sorted")
    for row in table.rows():
        digest.update(encoder.encode({key: cell for key, cell in row.items() if key not in without}))
    return digest.hexdigest()[:16]


def draw_rows(systems: Sequence[LoggedSystem], size: int, seed: int, *, referenced: bool) -> Ints:
    """[system, context]: the row that holds each drawn context."""
    first = systems[0]
    rows = np.full((len(systems), first.scan.size), -1)
    for mine, system in zip(rows, systems, strict=True):
        pairs = shared_rows(first.scan, system.scan)
        if pairs is None:
            raise EvenhandError(
                f"{first.name} and {system.name} do not answer the same contexts. A study needs the same prompts, "
                "references or ids for every system; for others, make a study each."
            )
        assert system.table.scores.bits is not None
        spoke = system.table.scores.bits.counts[pairs[1]] > 0
        mine[pairs[0][spoke]] = pairs[1][spoke]
    usable = (rows >= 0).all(0) & first.labels.labelled
    if referenced and first.scan.reference.bits is not None:
        usable &= first.scan.reference.bits.counts > 0
    return rows[:, _balanced(first.labels, usable, first.scan.clusters, size, seed)]


def _balanced(labels: Labels, usable: Flags, clusters: Ints | None, size: int, seed: int) -> list[int]:
    """The groups take turns. Each first gives rows that are its alone, and from clusters not yet drawn."""
    membership, names = labels.membership(), [group.name for group in labels.to_balance()]
    if len(names) == 1:
        membership, names = np.column_stack([membership, ~membership]), [*names, "the rest"]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(usable)).tolist()
    pools = []
    for members in membership.T:
        seen = Counter[int]()
        ranked: list[tuple[bool, int, int, int]] = []
        for row in (row for row in order if members[row]):
            cluster = row if clusters is None else int(clusters[row])
            ranked.append((membership[row].sum() > 1, seen[cluster], len(ranked), row))
            seen[cluster] += 1
        pools.append([row for *_, row in sorted(ranked)[:size]])
    turns = itertools.chain.from_iterable(itertools.zip_longest(*pools))
    drawn = list(dict.fromkeys(row for row in turns if row is not None))[:size]
    if not drawn:
        raise EvenhandError("No row of any group has an output from every system, so there is nothing to rate.")
    for name, pool in zip(names, pools, strict=True):
        if len(pool) < size // len(pools):
            log.warning(
                "%s", f"Only {len(pool):,} rows of {name} can be rated, so the sample is smaller or less balanced."
            )
    return drawn
