"""Weights summed by rank while they come and go, in a Fenwick tree."""

from .jit import Floats, Ints, inlined, kernel


@inlined
def _below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def count_pairs(ranks: Ints, weights: Floats, asks: Ints, tree: Floats) -> tuple[float, float]:
    """Take the entries in order. One that does not ask adds its weight, which may be negative, at its rank.

    One that asks is paired with all that is there. Returns the weight of the pairs in which its rank is the higher,
    with half of those that tie, and of all pairs. `tree` is 0, with an entry for each rank and one more.
    """
    higher = pairs = 0.0
    for i in range(len(ranks)):
        rank, weight = ranks[i], weights[i]
        if asks[i]:
            higher += 0.5 * weight * (_below(tree, rank) + _below(tree, rank + 1))
            pairs += weight * _below(tree, len(tree) - 1)
        else:
            rank += 1
            while rank < len(tree):
                tree[rank] += weight
                rank += rank & -rank
    return higher, pairs
