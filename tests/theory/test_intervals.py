import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import Cell, simulate
from evenhand import theory
from evenhand.theory.comparison import balanced_change, gap_change, permutation_test
from evenhand.theory.gate import decide, growth_to_decide
from evenhand.theory.intervals import student_quantile, summarise


def binary(ones1, n1, ones0, n0):
    scores = np.concatenate([np.arange(n1) < ones1, np.arange(n0) < ones0]).astype(float)
    return scores, np.arange(n1 + n0) < n1


@pytest.mark.parametrize("freedom", [1, 1.7, 2, 4.5, 29, 1e3, 1e7])
@pytest.mark.parametrize("probability", [0.9, 0.975, 0.9999])
def test_student_quantile_matches_scipy(probability, freedom):
    assert student_quantile(probability, freedom) == pytest.approx(stats.t.ppf(probability, freedom), rel=1e-3)


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (300, 1000, 100, 4000), (0, 10, 0, 20), (10, 10, 0, 20)])
def test_independent_binary_scores_give_newcombes_interval(counts):
    from statsmodels.stats.proportion import confint_proportions_2indep

    expected = confint_proportions_2indep(*counts, method="newcomb", compare="diff")
    assert theory.difference_interval(*binary(*counts)) == pytest.approx(expected, abs=0.004)


def test_many_clusters_give_the_cluster_robust_interval():
    import statsmodels.api as sm

    generator = np.random.default_rng(0)
    clusters = generator.integers(2000, size=20_000)
    in_group = generator.random(20_000) < generator.random(2000)[clusters]
    scores = 0.6 * generator.random(2000)[clusters] + 0.4 * generator.random(20_000)
    fit = sm.OLS(scores, sm.add_constant(in_group * 1.0)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert theory.difference_interval(scores, in_group, clusters) == pytest.approx(fit.conf_int()[1], abs=0.001)


rows = st.lists(st.tuples(st.sampled_from([0, 0.3, 1]), st.booleans()), min_size=2, max_size=40).filter(
    lambda found: len({in_group for _, in_group in found}) == 2
)


@given(rows, st.integers(1, 40))
def test_an_interval_holds_its_estimate_and_has_width(found, cluster_count):
    scores, in_group = zip(*found, strict=True)
    low, high = theory.difference_interval(scores, in_group, np.arange(len(found)) % cluster_count)
    assert -1 - 1e-9 <= low <= theory.parity(scores, in_group).difference <= high <= 1 + 1e-9
    assert high - low > 0.01


@given(rows)
def test_repeating_rows_under_their_cluster_changes_nothing(found):
    scores, in_group = map(np.array, zip(*found, strict=True))
    repeated = (np.repeat(values, 25) for values in (scores, in_group, np.arange(len(found))))
    assert theory.difference_interval(*repeated) == pytest.approx(theory.difference_interval(scores, in_group))


@pytest.mark.parametrize(
    "cell",
    [
        Cell(5, 5, 0.5, 0.5, "single", "binary"),
        Cell(30, 1000, 0.005, 0.005, "single", "binary"),
        Cell(15, 15, 0.1, 0.3, "skewed", "binary"),
        Cell(30, 30, 0.1, 0.1, "paired", "continuous"),
        Cell(400, 400, 0.95, 0.5, "paired", "spiked"),
    ],
    ids=str,
)
def test_coverage_in_hard_cells(cell):
    assert simulate(cell, repeats=1000).coverage >= 0.93


def test_gap_interval():
    assert theory.gap_interval((-0.3, 0.1)) == (0, 0.3)
    assert theory.gap_interval((-0.3, -0.1)) == (0.1, 0.3)


def test_pairing_sees_a_small_consistent_change_that_separate_intervals_hide():
    before, in_group = binary(500, 1000, 200, 1000)
    after, _ = binary(470, 1000, 200, 1000)
    assert theory.difference_interval(before, in_group)[0] < theory.difference_interval(after, in_group)[1]
    low, high = gap_change(before, after, in_group, None)
    assert low < -0.03 < high < 0
    low, high = balanced_change(before, after, in_group, None)
    assert low < -0.015 < high < 0


def test_a_difference_that_only_flips_its_sign_is_no_smaller_gap():
    before, in_group = binary(500, 1000, 200, 1000)
    low, high = gap_change(before, binary(200, 1000, 500, 1000)[0], in_group, None)
    assert low < 0 < high


def test_the_advised_growth_does_decide_and_is_not_excessive():
    def decided(factor):
        n = round(50 * factor)
        return decide(summarise(*binary(round(0.2 * n), n, round(0.18 * n), n)), 0.05, 0.95)

    growth = growth_to_decide(summarise(*binary(10, 50, 9, 50)), 0.05, 0.95)
    assert (decided(1), decided(0.8 * growth), decided(1.1 * growth)) == ("undecided", "undecided", "within")


def test_permutation_test_matches_the_exact_one():
    first, second = np.array([0.1, 0.9, 0.4, 0.8, 0.7]), np.array([0.3, 0.2, 0.0, 0.5])
    exact = stats.permutation_test((first, second), lambda a, b: abs(a.mean() - b.mean()), alternative="greater")
    found = permutation_test(first[:, None], second[:, None], permutations=9999)
    assert found == pytest.approx(exact.pvalue, abs=0.015)


@pytest.mark.parametrize(("size", "rate", "flips"), [(30, 0.3, 0.1), (200, 0.3, 0.035), (200, 0.1, 0.5)])
def test_coverage_of_paired_changes(size, rate, flips):
    """The new system repairs a share of the group's mistakes; the rest stays at 0.1."""
    generator, in_group, covered = np.random.default_rng(0), np.arange(2 * size) < size, []
    gap, mean = abs(rate * (1 - flips) - 0.1) - abs(rate - 0.1), -rate * flips / 2
    for _ in range(500):
        before = (generator.random(2 * size) < np.where(in_group, rate, 0.1)) * 1.0
        after = before * ~(in_group & (generator.random(2 * size) < flips))
        intervals = (change(before, after, in_group, None) for change in (gap_change, balanced_change))
        covered.append([low <= truth <= high for truth, (low, high) in zip((gap, mean), intervals, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_side_whose_scores_are_all_equal_has_no_correlation_with_the_other():
    sizes = np.arange(1, 41)
    clusters = np.tile(np.repeat(np.arange(40), sizes), 2)
    in_group = np.arange(len(clusters)) < sizes.sum()
    for constant in (0.1, 0.3, 0.7202):  # none is exact in binary, so their sums leave residuals
        scores = np.where(in_group, clusters % 2, constant)
        assert summarise(scores, in_group, clusters).correlation == 0
