"""The balanced goal (Definition 3.2), reached by weights or by the paper's down-sampling (A.4).

`membership` has one row a record and one column a group.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import EvenhandError
from evenhand.theory.arrays import Flags, Floats, Ints, as_flags


def balancing_weights(membership: ArrayLike) -> Floats:
    """1 / (2·Pr(A = a)) for each record, averaged over the groups. The weights' mean is 1.

    Args:
        membership: One row a record and one column a group; or one flag a record, for one group.

    Example:
        >>> evenhand.theory.balancing_weights([True, False, False, False, False]).tolist()
        [2.5, 0.625, 0.625, 0.625, 0.625]
    """
    table = _table(membership)
    return sum(_side_weights(table), np.zeros(len(table))) / table.shape[1]


def goal_weights(membership: ArrayLike) -> Floats:
    """`balancing_weights` before the sum over groups, for a cost that differs from group to group."""
    table = _table(membership)
    return np.column_stack(list(_side_weights(table))) / table.shape[1]


def _side_weights(table: Flags) -> Iterator[Floats]:
    shares = table.mean(axis=0)
    if ((shares == 0) | (shares == 1)).any():
        raise EvenhandError("Balancing needs records both in and outside every group.")
    for in_group, share in zip(table.T, shares, strict=True):
        yield np.where(in_group, 0.5 / share, 0.5 / (1 - share))


def downsample(membership: ArrayLike, *, seed: int = 0) -> Ints:
    """Sorted indices of equally many records of each group; records of no group are dropped.

    Records of every group are kept, since they leave the counts equal. Those of several groups but
    not all, which two groups cannot give, are dropped.

    Args:
        membership: One row a record and one column a group; or one flag a record, for one group.
        seed: Decides which records are kept.

    Example:
        >>> len(evenhand.theory.downsample([[1, 0], [0, 1], [0, 1], [0, 0]]))
        2
    """
    table = _table(membership)
    if table.shape[1] == 1:
        return downsample_goal(table[:, 0], seed=seed)
    memberships = table.sum(axis=1)
    pools = [np.flatnonzero(in_group & (memberships == 1)) for in_group in table.T]
    return np.union1d(_draw_equally(pools, seed), np.flatnonzero(memberships == table.shape[1]))


def downsample_goal(in_group: ArrayLike, *, seed: int = 0) -> Ints:
    """Sorted indices of equally many records with A = 1 and A = 0: the paper's test set.

    Args:
        in_group: Whether each record is in the group: the attribute A.
        seed: Decides which records are kept.

    Example:
        >>> len(evenhand.theory.downsample_goal([True, True, False, False, False]))
        4
    """
    flags = as_flags(in_group)
    return _draw_equally([np.flatnonzero(flags), np.flatnonzero(~flags)], seed)


def _draw_equally(pools: Sequence[Ints], seed: int) -> Ints:
    size = min(map(len, pools))
    if size == 0:
        raise EvenhandError("Down-sampling would keep nothing: one group has no record of its own.")
    generator = np.random.default_rng(seed)
    return np.sort(np.concatenate([generator.choice(pool, size, replace=False) for pool in pools]))


def _table(membership: ArrayLike) -> Flags:
    table = as_flags(membership)
    if table.size == 0:
        raise EvenhandError("Balancing needs at least one record and one group.")
    return table.reshape(len(table), -1)


# Ways to balance a corpus, as the weight that each gives to every record. A weight of 0 drops the record.


def _plain(membership: Flags, seed: int) -> Floats:
    return np.ones(len(membership))


def _downsample(membership: Flags, seed: int) -> Floats:
    weights = np.zeros(len(membership))
    weights[downsample(membership, seed=seed)] = 1
    return weights


def _reweight(membership: Flags, seed: int) -> Floats:
    return balancing_weights(membership)


WEIGHTINGS: dict[str, Callable[[Flags, int], Floats]] = {
    "plain": _plain,
    "downsample": _downsample,
    "reweight": _reweight,
}


def row_weights(method: str, membership: Flags, usable: Flags, seed: int) -> Floats:
    """The method's weights, balanced over the usable rows; the others get 0."""
    weights = np.zeros(len(usable))
    weights[usable] = WEIGHTINGS[method](membership[usable], seed)
    return weights
