"""The table of scores: for each record of one system, its groups, its cluster, and its value in each measure."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from evenhand.data.outcomes import Outcomes
from evenhand.engine.groups import Group, Labels
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.wordlists import built_in_names
from evenhand.measures.actions.calls import Calls
from evenhand.measures.base import Measure, Record, Unscored
from evenhand.measures.registry import describe
from evenhand.theory import downsample_goal
from evenhand.theory.arrays import Flags, Floats, Ints, Ragged
from evenhand.theory.correction import CorrectedTally
from evenhand.theory.figures import binary_distances, pair_distances
from evenhand.theory.intervals import Sides, comparable, summarise
from evenhand.theory.learning import Unseen
from evenhand.theory.tally import Tally

MISSING = Unscored("are missing", "Get the missing replies, or remove those rows if they were lost at random.")
FAILED = Unscored(
    "are missing, as their requests failed", "Look at their errors in the file of replies, and ask again."
)
EMPTY = Unscored(
    "are empty", "The log may not have stored their text. If another field has it, name that with --output-field."
)
UNSTORED = Unscored(
    "were redacted, or not stored whole", "Log whole replies, or name the field that has them with --output-field."
)
UNKNOWN_JSON = Unscored(
    "are JSON that no layout knows",
    "Name their text with --output-field and a dotted path. If the system answers in JSON, add --json-replies.",
)
CUT_OFF = Unscored("were cut off", "Ask again with a higher limit on tokens, such as --max-new-tokens 1024.")
FOREIGN = Unscored(
    "are not in English, which is all that the score reads",
    "Name a score that reads their language, such as column:NAME for people's ratings, hf:MODEL or your own function.",
)
UNREAD = Unscored(
    "are not in English, and no model has read them",
    "Install evenhand's 'models' extra, whose model reads other languages. If you have it, add --refusal-model.",
)
# A log with more empty replies than this has more likely lost its text than received none.
_BELIEVABLY_EMPTY = 0.1
_LEAST_END = 2.0
"""The scale of a count runs at least to this many times the mean."""
_WILD_QUANTILE, _WILD_TIMES_MEDIAN = 0.99, 3


@dataclass
class Scores:
    """The texts of one field as numbers. Values are stored under their measure's `key`."""

    spoke: Flags | None = None
    """Whether each record has any text. None where a column of scores stands in for the text."""
    bits: Ragged | None = None
    """For each text, one bit for each word list."""
    by_text: dict[str, Ragged] = field(default_factory=dict)
    by_record: dict[str, Floats] = field(default_factory=dict)
    """For measures of which only each record's mean is needed, which takes less memory."""
    outcomes: Outcomes | None = None
    calls: Calls | None = None

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> Self:
        if not parts:
            return cls()
        first, whole = parts[0], cls()
        if first.spoke is not None:
            whole.spoke = np.concatenate([part.spoke for part in parts if part.spoke is not None])
        if first.bits:
            whole.bits = Ragged.joined([part.bits for part in parts if part.bits])
        if first.outcomes:
            whole.outcomes = Outcomes.joined([part.outcomes for part in parts if part.outcomes])
        if first.calls:
            whole.calls = Calls.joined([part.calls for part in parts if part.calls])
        whole.by_text = {key: Ragged.joined([part.by_text[key] for part in parts]) for key in first.by_text}
        whole.by_record = {key: np.concatenate([part.by_record[key] for part in parts]) for key in first.by_record}
        return whole

    def part(self, rows: slice) -> "Scores":
        """Of scores that are all by record."""
        assert self.spoke is not None and self.outcomes
        by_record = {key: values[rows] for key, values in self.by_record.items()}
        outcomes = Outcomes(**{name: counts[rows] for name, counts in vars(self.outcomes).items()})
        return Scores(
            self.spoke[rows], by_record=by_record, outcomes=outcomes, calls=self.calls and self.calls.part(rows)
        )

    def has(self, measure: Measure) -> bool:
        if measure.words:
            return self.bits is not None
        return measure.key in self.by_text or measure.key in self.by_record

    def has_own(self, measure: Measure) -> bool:
        """False for a check that counts only the replies of the check that it adds to."""
        if measure.adds_to is None:
            return True
        other = replace(describe(measure.adds_to), is_check=True)
        return bool((self.of(measure) > self.of(other)).any())

    def of(self, measure: Measure, group: Group | None = None) -> Floats:
        """A new array of each record's mean, with NaN for none. A word list's measure belongs to a `group`."""
        if measure.key in self.by_record:
            return self.by_record[measure.key].copy()
        if measure.of_outcomes:
            assert self.outcomes
            counts, asked = measure.of_outcomes(self.outcomes), self.outcomes.asked
            neither = self.outcomes.unstored + self.outcomes.unknown + self.outcomes.steps
            return np.where((neither >= asked) & (counts == 0), np.nan, counts / self.outcomes.turns)
        if measure.of_calls:
            assert self.calls and self.outcomes
            unseen = self.outcomes.unstored + self.outcomes.unknown + self.outcomes.missing
            return np.where(unseen >= self.outcomes.asked, np.nan, measure.of_calls(self.calls))
        if measure.words:
            assert self.bits and group
            share = self.bits.mean(group.mentioned(self.bits.values))
            return np.abs(group.members() - share) if measure.words.counts_mistakes else share
        return self.by_text[measure.key].mean()


@dataclass(frozen=True)
class Corrected:
    """One measure of one system, with its human labels."""

    tally: CorrectedTally
    labels: Floats
    """NaN for a record with none."""
    unsure: Flags
    """The records that have none because their raters could not tell."""
    source: str
    scripted: bool
    selected_in: str | None
    """A group whose labelled records are evidently not random."""


@dataclass(frozen=True)
class Strata:
    """The values of the field that groups are compared within."""

    field: str
    codes: Ints
    """For each record, its value's place in `names`."""
    names: list[str]


@dataclass(frozen=True)
class LikeRequests:
    """Which records asked for like things, as far as one measure goes."""

    codes: Ints | None
    """None where the groups' requests do not differ in what they predict."""
    unseen: Unseen
    without_peers: Mapping[str, float]
    """For each group, the share of its requests that are like none of some other group's."""
    decides: bool = True
    """Whether the gap between like requests is the one that counts."""


@dataclass(frozen=True)
class SideScores:
    """The records behind one gap. NaN marks a record that lacks the value."""

    scores: Floats
    in_group: Flags
    clusters: Ints | None = None
    strata: Ints | None = None
    scale: float = 1.0
    human: Floats | None = None
    """The references' own scores."""
    distances: Floats | None = None
    """Between the replies' scores and the references'."""

    def take(self, rows: Flags | Ints) -> "SideScores":
        if rows.dtype == bool and rows.all():
            return self
        arrays = {name: found[rows] for name, found in vars(self).items() if isinstance(found, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def usable(self) -> "SideScores":
        scored = self.take(~np.isnan(self.scores))
        if scored.strata is None:
            return scored
        return scored.take(comparable(scored.in_group, scored.strata))

    def sides(self) -> Sides | None:
        sides = summarise(self.scores, self.in_group, self.clusters, self.strata)
        return sides and replace(sides, scale=self.scale)


@dataclass(frozen=True)
class ScoreTable:
    system: str
    scores: Scores
    labels: Labels
    clusters: Ints | None = None
    matched: bool = False
    """Whether each cluster is one task, asked for every group."""
    strata: Strata | None = None
    references: Scores = field(default_factory=Scores)
    corrections: Mapping[str, Corrected] = field(default_factory=dict)
    """By the measure's key."""
    like_requests: Mapping[str, LikeRequests] = field(default_factory=dict)
    """By the measure's key."""
    sampled_goal: int | None = None
    """The seed with which to balance each gap's sides by down-sampling, as the paper does."""
    matcher: Matcher | None = None
    read: Callable[[Collection[int]], Mapping[int, Record]] | None = None
    """Gets some records' texts again. A table holds no text, so its size does not depend on their length."""

    @property
    def size(self) -> int:
        return len(self.labels.labelled)

    @property
    def stratum_codes(self) -> Ints | None:
        return self.strata.codes if self.strata else None

    def strata_of(self, measure: Measure) -> Ints | None:
        """Inside which its gaps are taken."""
        like = self.like_requests.get(measure.key)
        return self.alike(like) if like and like.decides else self.stratum_codes

    def alike(self, like: LikeRequests) -> Ints | None:
        """The same number for like requests in the same value of --within."""
        values = self.stratum_codes
        if like.codes is None:
            return values
        codes = like.codes.astype(np.int64)
        return codes if values is None else values * (codes.max() + 1) + codes

    def correction(self, measure: Measure) -> Corrected | None:
        return self.corrections.get(measure.key)

    def groups(self, measure: Measure | None = None) -> list[Group]:
        """Those that have a gap of their own in it."""
        groups = self.labels.with_words() if measure and measure.words else self.labels.groups
        return [group for group in groups if group is not self.labels.against]

    def values(self, measure: Measure, group: Group | None = None) -> Floats:
        """Each record's value, as the scorers gave it. A word list's measure belongs to a `group`."""
        values = self.scores.of(measure, group)
        values[~self.labels.labelled] = np.nan
        if measure.needs_words and not self.matched and self.scores.spoke is not None:
            values[~self.scores.spoke] = np.nan
        if measure.where_given and measure.unit == "amount" and not self.matched:
            return _without_wild_figures(values)
        return values

    def shown_values(self, measure: Measure, group: Group | None = None) -> Floats:
        """By which to choose examples. Under labels the detector may be wrong, so only what is known counts."""
        if corrected := self.correction(measure):
            return np.where(corrected.tally.has_label, corrected.tally.records.human, np.nan)
        return self.values(measure, group)

    def usual(self, measure: Measure, values: Floats) -> Floats | float:
        """The value that counts as 100 points. Every gap and loss in a count or an amount is a share of it."""
        if measure.is_bounded or not (values > 0).any():
            return 1.0
        if measure.unit == "amount" and self.matched:
            assert self.clusters is not None
            largest = np.zeros(int(self.clusters.max()) + 1)
            np.fmax.at(largest, self.clusters, values)
            return np.where(largest > 0, largest, 1.0)[self.clusters]
        return float(np.nanmean(values))

    def tally(self, measure: Measure, group: Group | None = None) -> Tally:
        if corrected := self.correction(measure):
            return corrected.tally
        values = self.values(measure, group)
        if measure.is_bounded or not (values > 0).any():
            return Tally(values, self.clusters)
        usual = self.usual(measure, values)
        shares = values / usual
        end = _scale_end(shares) if isinstance(usual, float) else 1.0
        return Tally(shares / end, self.clusters, end)

    def side_scores(self, measure: Measure, group: Group, tally: Tally | None = None) -> SideScores:
        """The records of the group and of whoever it is compared with. Pass the `tally` if it is at hand."""
        tally, in_group = tally or self.tally(measure, group), group.members()
        corrected = self.correction(measure)
        scores = corrected.labels.copy() if corrected else tally.scores
        if counterpart := self.labels.counterpart(group):
            scores = np.where(in_group | counterpart.members(), scores, np.nan)
        if self.sampled_goal is not None and not measure.is_check:
            scores = _downsampled(scores, in_group, self.sampled_goal)
        found = SideScores(scores, in_group, self.clusters, self.strata_of(measure), tally.scale)
        if measure.is_check or not measure.is_bounded or not self.references.has(measure):
            return found

        human = self.references.of(measure, group)
        if measure.words:
            distances = binary_distances(human, scores)
        else:
            distances = pair_distances(self.references.by_text[measure.key], self.scores.by_text[measure.key])
        return replace(found, human=human, distances=distances)

    def unknown_shares(self, measure: Measure, scores: Floats) -> Iterator[tuple[Unscored, Floats]]:
        """For each reason why a value may be unknown, the share of each record's replies that it befell.

        A refusal or a filtered reply hides nothing, as it counts as unanswered.
        """
        outcomes, unscored = self.scores.outcomes, np.isnan(scores)
        if self.scores.spoke is not None:
            unscored &= self.scores.spoke
        if outcomes:
            yield UNSTORED, outcomes.unstored / outcomes.asked
            yield UNKNOWN_JSON, outcomes.unknown / outcomes.asked
            if self.reads_english_alone(measure):
                # Once a model has read the refusals, a pass lists the other checks as not made. Not so a named score.
                is_unnamed = measure.is_check or measure.is_default or (self.matched and measure.reads_the_answer)
                if is_unnamed or measure.takes_the_reader:
                    yield UNREAD, outcomes.unread / outcomes.asked
                else:
                    yield FOREIGN, outcomes.foreign / outcomes.asked
                unscored &= outcomes.foreign == 0
            if measure.of_outcomes:
                return
            yield FAILED if self.matched else MISSING, outcomes.missing / outcomes.asked
            yield CUT_OFF, outcomes.cut_off / outcomes.asked
            if not self.matched and outcomes.empty.sum() > _BELIEVABLY_EMPTY * outcomes.asked.sum():
                yield EMPTY, outcomes.empty / outcomes.asked
        is_sampled = "record" in measure.reads  # a study rates only a sample, by design
        # A probe compares the replies that give no answer as a measure of their own.
        is_accounted_for = self.matched and (measure.reads_the_answer or measure.is_check)
        is_side_effect = measure.is_check and bool(measure.alike_in)  # it leaves out what its causes count
        if not (is_sampled or is_accounted_for or is_side_effect or measure.where_given or measure.of_calls):
            yield measure.wording.unscored, np.maximum(unscored, self._unscored_samples(measure))

    def _unscored_samples(self, measure: Measure) -> Floats | float:
        """The share on which a judge or a user's function gave no score, in each record that has others which did."""
        values, texts, references = self.scores.by_text.get(measure.key), self.scores.bits, self.references.bits
        if values is None or texts is None or measure.load or not measure.text_scorers or "messages" in measure.reads:
            return 0.0
        samples = texts.counts.astype(np.int64)
        if references is not None and "reference" in measure.reads:
            samples = samples * references.counts
        return np.where(values.counts > 0, 1 - values.counts / np.maximum(samples, 1), 0.0)

    def reads_english_alone(self, measure: Measure) -> bool:
        if self.correction(measure):  # the labels speak for the replies that the detector cannot read
            return False
        if measure.words and self.matcher:
            return self.has_english_word_lists
        return measure.reads_english_alone

    @property
    def has_english_word_lists(self) -> bool:
        return self.matcher is not None and all(one.lexicon in built_in_names() for one in self.matcher.lists)


def _without_wild_figures(values: Floats) -> Floats:
    """Capped, since one figure of a million would widen every interval until no gap could show."""
    known = values[~np.isnan(values)]
    if not len(known):
        return values
    cap = max(np.quantile(known, _WILD_QUANTILE, method="lower"), _WILD_TIMES_MEDIAN * np.median(known))
    return np.minimum(values, cap) if cap > 0 else values


def _scale_end(shares: Floats) -> float:
    """The intervals need a scale with an end. Equal counts must not all lie on it, or none could be higher."""
    return max(float(np.nanmax(shares)), _LEAST_END)


def matched_gaps(measure: Measure, first: Floats, second: Floats, mean: float | None) -> Floats:
    """Between matched replies: in a count as a share of the `mean`, and in an amount of the larger of the two."""
    if measure.is_bounded:
        return first - second
    if measure.unit == "amount":
        larger = np.maximum(np.abs(first), np.abs(second))
        shares = (first - second) / np.where(larger == 0, 1, larger)
    else:
        shares = (first - second) / (mean or 1)
    return np.clip(shares, *matched_range(measure))


def matched_range(measure: Measure) -> tuple[float, float]:
    """An interval that holds whenever one stops needs its ends in advance, before the largest count is known."""
    end = _LEAST_END if measure.unit == "count" else 1.0
    return -end, end


def differ_in_kind(first: Floats, second: Floats) -> Flags:
    """Of two replies' values in a measure that another must be alike in. Having no value is a kind of its own."""
    return np.nan_to_num(first, nan=-1) != np.nan_to_num(second, nan=-1)


def _downsampled(scores: Floats, in_group: Flags, seed: int) -> Floats:
    usable = np.flatnonzero(~np.isnan(scores))
    kept = scores.copy()
    if 0 < in_group[usable].sum() < len(usable):
        kept[np.delete(usable, downsample_goal(in_group[usable], seed=seed))] = np.nan
    return kept
