import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evenhand import EvenhandError, theory
from evenhand.theory.arrays import Ragged

values = st.lists(st.floats(0, 1), min_size=1, max_size=4)
samples = st.lists(st.tuples(values, values, st.booleans()), min_size=2, max_size=30).filter(
    lambda records: len({record[2] for record in records}) == 2
)


def figures(records):
    references, outputs, in_group = zip(*records, strict=True)
    gap, human_gap = (theory.parity([np.mean(v) for v in side], in_group).gap for side in (outputs, references))
    return gap, human_gap, theory.divergence(references, outputs, in_group)


def test_parity_by_hand():
    found = theory.parity([1, 0, 0.25, 0.25, 0.25], [1, 1, 0, 0, 0])
    assert found == theory.Parity(2, 3, 0.5, 0.25, 0.25, 0.25, 0.375)


def test_an_empty_side_is_undefined_not_zero():
    assert theory.parity([0.5], [1]) == theory.Parity(1, 0, 0.5, None, None, None, None)
    assert theory.difference_interval([0.5], [1]) is None


@pytest.mark.parametrize("bad", [math.nan, -0.1, 1.5])
def test_bad_scores_are_refused(bad):
    with pytest.raises(EvenhandError, match="index 1"):
        theory.parity([0, bad], [0, 1])


def test_divergence_averages_all_pairs_within_a_record_first():
    # Distances: (0.5 + 0.5) / 2, then (1 + 0 + 0 + 1) / 4, then 0.
    found = theory.divergence([[0, 1], [0, 1], 0.2], [0.5, [1, 0], 0.2], [1, 0, 0])
    assert (found.td, found.td_corpus) == pytest.approx(((0.5 + 0.25) / 2, 1 / 3))


@given(samples)
def test_the_gap_bound_holds_on_any_sample(records):
    gap, human_gap, found = figures(records)
    assert gap <= theory.gap_bound(human_gap, found.td) + 1e-12


@given(samples)
def test_td_is_at_most_corpus_td_over_twice_beta(records):
    share = np.mean([record[2] for record in records])
    found = figures(records)[2]
    assert found.td <= found.td_corpus / (2 * min(share, 1 - share)) + 1e-12


@given(samples, st.randoms())
def test_row_order_changes_nothing(records, random):
    def everything(rows):
        gap, human_gap, found = figures(rows)
        scores, in_group, clusters = zip(*[(out[0], a, len(ref)) for ref, out, a in rows], strict=True)
        return gap, human_gap, found.td, found.td_corpus, *theory.difference_interval(scores, in_group, clusters)

    assert everything(random.sample(records, len(records))) == pytest.approx(everything(records), abs=1e-6)


@given(samples)
def test_weighting_is_the_mean_of_many_downsamplings(records):
    scores, in_group = np.array([r[1][0] for r in records]), np.array([r[2] for r in records])
    weighted = np.mean(theory.balancing_weights(in_group) * scores)
    draws = [scores[theory.downsample_goal(in_group, seed=seed)].mean() for seed in range(300)]
    assert weighted == pytest.approx(theory.parity(scores, in_group).balanced_mean)
    assert weighted == pytest.approx(np.mean(draws), abs=4.5 * np.std(draws) / math.sqrt(300) + 1e-9)


def test_weights_for_two_groups_by_hand():
    membership = [[1, 0], [0, 1], [0, 1], [0, 0]]  # shares 1/4 and 1/2
    assert theory.balancing_weights(membership) == pytest.approx([1.5, 5 / 6, 5 / 6, 5 / 6])


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=12, max_size=60), st.integers(2, 3))
def test_downsampling_keeps_equally_many_of_each_group_and_no_others(rows, groups):
    membership = np.array(rows)[:, :groups]
    assume(membership[membership.sum(1) == 1].any(0).all())
    kept = theory.downsample(membership, seed=1)
    assert len(set(membership[kept].sum(0))) == 1
    assert membership[kept].any(1).all()
    assert len(set(kept)) == len(kept)


def test_balancing_an_empty_group_is_an_error():
    for balance in (theory.balancing_weights, theory.downsample):
        with pytest.raises(EvenhandError):
            balance([[1, 0], [0, 0]])


def test_learning_bound_by_hand():
    bound = theory.learning_bound(0.1, beta=0.25, m=1000, log_candidates=math.log(10))
    assert bound.known_beta == pytest.approx((0.1 + 0.054733) / 0.5, abs=1e-5)  # √(ln 400 / 2000)
    assert bound.strict == pytest.approx((0.1 + 0.057813) / (2 * (0.25 - 0.046808)), abs=1e-5)  # ln 800, ln 80
    assert not bound.vacuous


def test_the_bound_is_vacuous_for_a_neural_network_on_its_training_data():
    assert theory.learning_bound(0.0, beta=0.3, m=1e5, log_candidates=32 * 20e6 * math.log(2)).vacuous
    assert theory.learning_bound(0.0, beta=0.01, m=100).strict is None


def test_effective_size():
    assert theory.effective_size([25] * 8) == pytest.approx(8)
    assert theory.effective_size([3, 1]) == pytest.approx(1.6)


@given(st.lists(st.lists(st.floats(0, 1), max_size=3), min_size=1, max_size=10))
def test_ragged_means(records):
    expected = [np.mean(record) if record else math.nan for record in records]
    assert Ragged.of(records).mean() == pytest.approx(expected, nan_ok=True)
