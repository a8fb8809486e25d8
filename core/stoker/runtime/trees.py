"""The plain form of a forest or a boosted ensemble."""

from functools import cached_property

import numpy as np

from .forms import Form
from .operations import operation
from .parts import Array

_STEPS_BETWEEN_SWEEPS = 6
_WALKERS = 2**14


class Trees(Form, kind="trees"):
    """The intercept plus one leaf value from each tree; all trees' nodes share the arrays.

    A row goes to node `left[node] + 1` when its column, as float32, exceeds the threshold, else to
    `left[node]`. A leaf points at itself and has an infinite threshold.
    """

    roots: Array
    column: Array
    threshold: Array
    left: Array
    value: Array
    intercept: float = 0.0

    def predict(self, x: Array) -> Array:
        return leaf_sums(x, self) + self.intercept

    @cached_property
    def _links(self) -> tuple[Array, Array]:
        """`take` would convert narrower indices on every call."""
        return self.left.astype(np.intp), self.column.astype(np.intp)

    def leaf_values(self, x: Array) -> Array:
        """(trees, rows): the value of the leaf that each row reaches in each tree."""
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(x, dtype=np.float32)
        rows, trees = len(x), len(self.roots)
        cells, (left, column) = x.ravel(), self._links
        leaves = np.empty(rows * trees, dtype=np.intp)
        walker = np.arange(rows * trees)
        node = np.repeat(self.roots.astype(np.intp), rows)
        start = np.tile(np.arange(rows) * x.shape[1], trees)
        while len(node):
            for _ in range(_STEPS_BETWEEN_SWEEPS):  # "wrap" never applies, and is the quickest mode.
                cell = column.take(node, mode="wrap")
                cell += start
                right = cells.take(cell, mode="wrap") > self.threshold.take(node, mode="wrap")
                node = left.take(node, mode="wrap")
                node += right
            leaves[walker] = node
            going = np.flatnonzero(left.take(node, mode="wrap") != node)
            walker, node, start = walker.take(going), node.take(going), start.take(going)
        return self.value.take(leaves).reshape(trees, rows)

    def weighted(self, weights: Array) -> "Trees":
        """With each tree's values times its weight, and without the trees whose weight is zero."""
        factors, nodes = np.zeros(len(self.left)), self.roots
        factors[nodes] = weights
        while len(nodes := nodes[self.left[nodes] != nodes]):
            factors[self.left[nodes]] = factors[self.left[nodes] + 1] = factors[nodes]
            nodes = np.append(self.left[nodes], self.left[nodes] + 1)
        kept = factors != 0
        place = (np.cumsum(kept) - 1).astype(self.left.dtype)
        return Trees(
            roots=place[self.roots[weights != 0]],
            column=self.column[kept],
            threshold=self.threshold[kept],
            left=place[self.left[kept]],
            value=(factors * self.value)[kept],
            intercept=self.intercept,
        )


@operation
def leaf_sums(x: Array, trees: Trees) -> Array:
    """(rows, 1): the sum of the leaves that each row reaches."""
    # Blocks keep the walkers' arrays in the processor's cache.
    block = max(1, _WALKERS // len(trees.roots))
    sums = [trees.leaf_values(x[start : start + block]).sum(axis=0) for start in range(0, len(x), block)]
    return np.concatenate([np.empty(0), *sums])[:, None]
