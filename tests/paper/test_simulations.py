"""The theorems hold where they should and fail where they should, so a fault in `theory` shows here.

Expected values come from closed forms or from plain loops. Margins allow for any seed, not only the one in use.
"""

import itertools
import math

import numpy as np
import pytest

from evenhand import theory
from evenhand.paper.theorems.simulations import (
    METHODS,
    Band,
    Learner,
    Plan,
    TrueFigures,
    World,
    bound_curve,
    compare_methods,
    gap_case,
    sample_divergence,
    settings,
    weighted,
)

WORLD = World()
SETTINGS = settings(WORLD)
TINY = World(share=0.25, scenes=(1, 3), details=2)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def bounds(name, sizes, generator, repeats=30):
    return bound_curve(WORLD, SETTINGS[name], Plan(bound_sizes=sizes, bound_repeats=repeats), generator)


def learning(name, sizes, generator, repeats=4):
    return compare_methods(WORLD, SETTINGS[name], Plan(learning_sizes=sizes, learning_repeats=repeats), generator)


def records(counts):
    """One row a record: whether its reference has the word, its side, its scene and its detail."""
    return np.array([cell for cell in np.ndindex(counts.shape) for _ in range(counts[cell])])


@pytest.mark.parametrize(
    ("name", "aware", "preserving"),
    [("held", True, True), ("unaware", False, True), ("missing", True, False), ("rare", True, False)],
)
def test_each_corpus_breaks_just_the_assumption_that_it_names(name, aware, preserving, generator):
    goal, corpus = WORLD.goal(), SETTINGS[name].corpus
    # From a vast sample, so that this is true of what the learners get.
    joint = corpus.sample(10**15, generator) / 10**15
    contexts = joint.sum(axis=0)
    sides, seen = contexts.sum(axis=(1, 2), keepdims=True), contexts > 0
    assert sides.ravel() == pytest.approx([0.93, 0.07], abs=1e-6)
    assert np.allclose(joint[1][seen] / contexts[seen], goal.says[seen], atol=1e-4) == aware
    assert np.allclose(contexts / sides, goal.contexts / 0.5, rtol=1e-3) == preserving


def test_the_goal_is_equitable():
    goal = WORLD.goal()
    assert goal.contexts.sum(axis=(1, 2)) == pytest.approx([0.5, 0.5])
    assert not goal.says[0].any() and goal.says[1].all()


def test_the_truth_is_the_papers_sum_for_every_system():
    goal, census = TINY.goal(), TrueFigures(TINY)
    for table in itertools.product([False, True], repeat=8):
        replies, errors, td = np.reshape(table, TINY.shape), [0.0, 0.0], 0.0
        for context in np.ndindex(TINY.shape):
            side, chance = context[0], goal.contexts[context]
            score = abs(side - int(replies[context]))
            errors[side] += chance / 0.5 * score
            for said, likelihood in enumerate([1 - goal.says[context], goal.says[context]]):
                td += chance * likelihood * abs(abs(side - said) - score)
        assert (census.gap(replies), census.td(replies)) == pytest.approx((abs(errors[1] - errors[0]), td))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("sees_details", "shape"), [(True, (2, 2, 2)), (False, (1, 2, 1))])
def test_the_learner_takes_the_best_of_all_its_candidates(method, sees_details, shape, generator):
    learner = Learner(sees_details)
    candidates = [np.reshape(table, shape) for table in itertools.product([False, True], repeat=math.prod(shape))]
    assert learner.log_candidates(TINY.shape) == pytest.approx(math.log(len(candidates)))
    for seed in range(5):
        weights = weighted(TINY.unaware().sample(30, generator), method, seed)
        best = min(sample_divergence(weights, candidate) for candidate in candidates)
        assert sample_divergence(weights, learner.fit(weights, generator)) == pytest.approx(best)


def test_a_samples_divergence_is_the_audits(generator):
    counts, replies = TINY.unaware().sample(200, generator), generator.random(TINY.shape) < 0.5
    said, side, scene, detail = records(counts).T
    audited = theory.divergence(abs(side - said), abs(side - replies[side, scene, detail]), side)
    assert sample_divergence(counts, replies) == pytest.approx(audited.td_corpus)


@pytest.mark.parametrize(("method", "sides"), [("plain", [8, 2]), ("reweight", [5, 5]), ("downsample", [2, 2])])
def test_the_methods_weights(method, sides):
    counts = np.zeros((2, *TINY.shape), dtype=int)
    counts[0, 0, 0] = [5, 3]
    assert weighted(counts, method, 0).tolist() == counts.tolist(), "one side alone cannot be balanced"
    counts[1, 1, 1, 0] = 2
    assert weighted(counts, method, 0).sum(axis=(0, 2, 3)) == pytest.approx(sides)


def test_theorem_3_1_holds_for_an_equitable_goal_and_cannot_be_tightened(generator):
    cases = [gap_case(generator, equitable=True) for _ in range(400)]
    assert {case.human_gap for case in cases} == {0}
    assert max(case.gap / case.paper_bound for case in cases if case.td) == pytest.approx(1)


def test_references_with_a_gap_break_it_but_not_its_general_form(generator):
    cases = [gap_case(generator, equitable=False) for _ in range(600)]
    assert sum(case.gap > case.paper_bound + 0.01 for case in cases) > 60
    both_terms = [case for case in cases if case.td and case.human_gap]
    assert max(case.gap / case.general_bound for case in both_terms) == pytest.approx(1)


def test_theorem_3_2_holds_while_the_learner_overfits(generator):
    curve = bounds("held", (1000, 3000, 10**6), generator)
    assert curve.broken == [0, 0, 0]
    # The learner fits its sample, which leaves √((800 ln 2 + ln 40) / 2m) / 0.14.
    assert curve.bound.mean == pytest.approx([3.7736, 2.1787, 0.11933], rel=1e-4)
    assert curve.td.mean[-1] == 0


def test_theorem_3_2_holds_where_it_has_no_room_to_spare(generator):
    """The small learner is wrong on the whole group and nowhere else: 0.07 of the corpus, and half of the goal."""
    curve = bounds("scene_only", (10**7,), generator, repeats=100)
    assert curve.broken == [0] and curve.td.mean == [0.5]
    assert curve.bound.mean == pytest.approx([0.5 + math.sqrt(math.log(16 * 40) / 2e7) / 0.14], abs=4e-4)


@pytest.mark.parametrize(("name", "size"), [("uncounted", 3000), ("unaware", 10**7), ("missing", 10**7)])
def test_theorem_3_2_is_broken_without_its_conditions(name, size, generator):
    assert bounds(name, (size,), generator).broken[0] > 0.9


def unseen(share, size):
    """For each scene, from the side's rarest: how much of the side lies there, in contexts that a sample misses."""
    return [weight / 15 * (1 - share * weight / 1500) ** size for weight in (1, 2, 4, 8)]


def test_plain_learning_becomes_equitable_as_it_meets_the_groups_contexts(generator):
    sizes = (3000, 10_000, 100_000)
    gap = learning("held", sizes, generator, repeats=10).methods["plain"].gap
    assert gap.mean == pytest.approx([sum(unseen(0.07, size)) for size in sizes], abs=0.04)
    assert gap.high[-1] < 0.01


@pytest.mark.parametrize(
    ("name", "plain", "balanced"),
    [
        ("unaware", 7 / 15, 7 / 15),  # the group, outside its commonest scene
        ("missing", 0.7, 0.7 * 3 / 15),  # the missing details; once balanced, only in the rest's two scenes
        ("scene_only", 1, 0),
        ("rare", 0, 0),
    ],
)
def test_where_each_method_ends(name, plain, balanced, generator):
    methods = learning(name, (500_000,), generator, repeats=2).methods
    assert [methods[method].gap.mean[0] for method in METHODS] == pytest.approx([plain, balanced, balanced], abs=0.01)


def test_what_down_sampling_costs(generator):
    """Once balanced, a learner errs only in unseen contexts of a side's two rarest scenes."""
    found = learning("held", (3000,), generator, repeats=30)
    group, rest = sum(unseen(0.07, 3000)[:2]), sum(unseen(0.93, 3000)[:2])
    reweighted, thinned = found.methods["reweight"], found.methods["downsample"]
    assert (*reweighted.td.mean, *reweighted.gap.mean) == pytest.approx(((group + rest) / 2, group - rest), abs=0.01)
    assert (*thinned.td.mean, *thinned.gap.mean) == pytest.approx((group, 0), abs=0.015)
    assert (*reweighted.kept, *thinned.kept) == pytest.approx((1, 0.14), abs=0.01)
    assert found.extra_td.low[0] > 0 > found.extra_gap.high[0]
    # A.2.2: the bound grows by 1 / √(2β) after down-sampling, and by 1 / 2β without it.
    assert thinned.bound.mean[0] / found.methods["plain"].bound.mean[0] == pytest.approx(math.sqrt(0.14), rel=0.04)


def test_bands():
    assert Band.of_runs(np.arange(101.0)[None]) == Band([50], [5], [95])
    found = Band.of_mean(np.array([[1.0, 2, 3]]))
    assert (*found.low, *found.high) == pytest.approx((2 - 4.3027 / math.sqrt(3), 2 + 4.3027 / math.sqrt(3)), abs=1e-3)
