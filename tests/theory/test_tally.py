"""Summaries by group give what the direct calculation gives."""

import itertools

import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from evenhand.theory import tally as tallies
from evenhand.theory.gate import decide
from evenhand.theory.intervals import Estimate, summarise
from evenhand.theory.tally import Tally


@pytest.fixture(params=[False, True], ids=["independent", "clustered"])
def sample(request):
    generator = np.random.default_rng(0)
    groups, clusters = generator.integers(5, size=600), generator.integers(80, size=600)
    scores = np.clip(generator.random(80)[clusters] * 0.6 + groups * 0.05 + generator.random(600) * 0.2, 0, 1)
    scores[generator.random(600) < 0.1] = np.nan
    tally = Tally(scores, clusters if request.param else None)
    return tally, [tally.scored(np.flatnonzero(groups == group)) for group in range(5)]


def test_a_group_against_the_rest(sample):
    tally, groups = sample
    clusters = None if tally.clusters is None else tally.clusters[tally.known]
    for rows in groups:
        in_group = np.isin(np.arange(600), rows)[tally.known]
        direct = summarise(tally.scores[tally.known], in_group, clusters)
        assert tally.against_rest(rows).difference() == pytest.approx(direct.difference())
    assert tally.against_rest(np.flatnonzero(tally.known)) is None


def test_all_pairs_at_once(sample, monkeypatch):
    monkeypatch.setattr(tallies, "_CELLS_AT_ONCE", 35)  # several blocks
    tally, groups = sample
    pairs = tally.pairs(groups)
    lowest = pairs.lowest_differences(0.99)
    direct = {(i, j): tally.between(groups[i], groups[j]) for i, j in itertools.combinations(range(5), 2)}
    for (i, j), sides in direct.items():
        assert (lowest[i, j], -lowest[j, i]) == pytest.approx(sides.difference(0.99))
    assert pairs.deciding(0.99)[0] == max(direct, key=lambda pair: direct[pair].extent(0.99)[0])
    assert pairs.deciding(0.99)[-1] == max(direct, key=lambda pair: direct[pair].extent()[1])


def test_one_stratum_is_no_strata(sample):
    tally, groups = sample
    stratified = tally.between(groups[0], groups[1], np.zeros(600, dtype=int))
    assert stratified.difference() == pytest.approx(tally.between(groups[0], groups[1]).difference())


def test_strata_of_one_record_a_side_still_have_a_wide_interval():
    scores, in_group = np.array([0, 1, 1, 0] * 50, dtype=float), np.arange(200) % 2 == 0
    assert summarise(scores, in_group, strata=np.arange(200) // 2).extent()[1] > 0.13


@pytest.mark.parametrize(("low", "high", "size"), [(76, 172, 1000), (30, 50, 100), (400, 900, 1000)])
def test_an_impact_ratios_interval_is_near_the_score_interval(low, high, size):
    scores = np.concatenate([np.arange(size) < low, np.arange(size) < high]).astype(float)
    ratios, lows, highs = Tally(scores).pairs(np.split(np.arange(2 * size), 2)).impact_ratios()
    expected = confint_proportions_2indep(low, size, high, size, compare="ratio", method="score")
    assert (ratios[0], lows[0], highs[0]) == pytest.approx((low / high, *expected), rel=0.03)
    assert (ratios[1], highs[1]) == (1, 1)


def test_a_group_that_is_never_chosen_has_a_ratio_of_zero_and_an_interval_above_it():
    scores = np.concatenate([np.zeros(50), np.arange(50) < 25]).astype(float)
    ratios, lows, highs = Tally(scores).pairs(np.split(np.arange(100), 2)).impact_ratios()
    assert ratios[0] == lows[0] == 0 and 0.1 < highs[0] < 0.2


@pytest.mark.parametrize(
    ("plain", "corrected", "verdict"),
    [((0.07, 0.09), (0.06, 0.1), "over"), ((0.06, 0.09), (0.04, 0.1), "undecided"), ((0, 0.04), (0, 0.06), "within")],
)
def test_only_a_failure_needs_the_corrected_interval(plain, corrected, verdict):
    class Given(Estimate):
        def extent(self, level=0.95):
            return plain if level == 0.95 else corrected

    assert decide(Given(), 0.05, 0.99) == verdict
