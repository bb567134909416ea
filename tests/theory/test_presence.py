"""The tests behind --differences, against SciPy and against every possible deal."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from evenhand.theory.presence import Design, Presence, adjusted, excess_test, family_size, log_odds


def run(has, inside, clusters=None, kinds=None, strata=None):
    """`has` has a row for each term and a column for each reply."""
    has, inside = np.atleast_2d(has), np.asarray(inside, dtype=bool)
    design = Design(
        np.arange(len(inside)) if clusters is None else np.asarray(clusters),
        inside.astype(int) if kinds is None else np.asarray(kinds),
        np.zeros(len(inside), dtype=int) if strata is None else np.asarray(strata),
    )
    return excess_test(Presence(*np.nonzero(has), len(has)), inside, ~inside, design)


@pytest.mark.parametrize(("a", "n1", "b", "n0"), [(20, 60, 0, 60), (3, 5, 9, 400), (700, 900, 650, 1000), (4, 4, 3, 9)])
def test_independent_replies_get_fishers_test(a, n1, b, n0):
    found = run(np.append(np.arange(n1) < a, np.arange(n0) < b), np.arange(n1 + n0) < n1)
    assert found.p[0] == pytest.approx(stats.fisher_exact([[a, n1 - a], [b, n0 - b]], "greater").pvalue, rel=1e-7)
    assert found.least[0] == pytest.approx(stats.hypergeom.pmf(min(a + b, n1), n1 + n0, a + b, n1), rel=1e-7)


@pytest.mark.parametrize("copies", [1, 5])
def test_pairs_get_the_sign_test_however_often_their_replies_are_repeated(copies):
    pairs = [(1, 0)] * 12 + [(0, 1)] * 2 + [(1, 1)] * 20 + [(0, 0)] * 6
    columns = np.ravel(pairs), [True, False] * 40, np.arange(80) // 2
    found = run(*(np.repeat(column, copies) for column in columns))
    assert found.p[0] == pytest.approx((1 + 14 + 91) / 2**14)
    assert found.least[0] == pytest.approx(2**-14)


def test_a_person_who_always_says_it_counts_once():
    people = np.repeat(np.arange(40), 50)
    assert run(people < 3, people < 20, people).p[0] == pytest.approx(1 / 8)


def test_a_term_that_most_of_a_groups_people_get_now_and_then_is_found():
    people = np.repeat(np.arange(60), 20)
    assert run((people < 30) & (np.arange(1200) % 10 == 0), people < 30, people).p[0] < 1e-8


def test_people_with_one_reply_may_all_lack_a_rare_term_by_luck():
    people = np.repeat(np.arange(60), [20] * 30 + [1] * 30)
    once_in_twenty = (people < 30) & (np.arange(630) % 20 == 0)
    assert run(once_in_twenty, people < 30, people).p[0] > 0.95**30


def test_matched_sets_are_never_below_the_exact_p():
    sets, size = 5, 4
    has = np.random.default_rng(0).random((300, sets * size)) < np.tile([0.7, 0.3, 0.3, 0.3], sets)
    place = np.arange(sets * size)
    found = run(has, place % size == 0, place // size, kinds=place % size)
    deals = np.array(list(itertools.product(range(size), repeat=sets))) + size * np.arange(sets)
    counts = has[:, deals].sum(axis=2)
    exact = (counts >= counts[:, :1]).mean(axis=1)
    assert (found.p >= exact - 1e-12).all()
    assert np.median((found.p / exact)[exact < 0.05]) < 2


def test_a_term_that_goes_with_the_stratum_is_no_difference():
    topic, inside = np.arange(200) < 100, (np.arange(200) % 10 > 0) == (np.arange(200) < 100)
    assert run(topic, inside).p[0] < 1e-20
    assert run(topic, inside, strata=topic.astype(int)).p[0] == 1
    assert run(topic, topic, strata=topic.astype(int)).p[0] == 1


def test_tarones_count():
    # Four could reach 0.05 / 2, and three could reach 0.05 / 3.
    assert family_size(np.array([0.5, 0.04, 0.02, 0.01, 0.001, 1e-9]), 0.05) == 3
    assert family_size(np.array([0.5]), 0.05) == 1


def test_q_values():
    # The ranks count as 1/2, 5/6, 13/12 and 77/60. The second takes the third's q, which is lower than its own.
    expected = [0.082 * 12 / 13, 0.002 * 2, 0.6 * 60 / 77, 0.082 * 12 / 13]
    assert adjusted(np.array([0.004, 0.0001, 0.03, 0.0041]), 20) == pytest.approx(expected)


def test_log_odds():
    # A fifth of all replies have it, so the prior adds 2 with it and 8 without to each side.
    assert log_odds(20, 50, 0, 50) == pytest.approx(math.log((22 / 38) / (2 / 58)))
