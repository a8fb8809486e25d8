"""The plain form of a forest or a boosted ensemble."""

import numpy as np

from .forms import Form
from .parts import Array

_STEPS_BETWEEN_SWEEPS = 4
_WALKERS = 2**15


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
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(x, dtype=np.float32)
        # Blocks keep the walkers' arrays in the processor's cache.
        block = max(1, _WALKERS // len(self.roots))
        sums = [self._leaf_sums(x[start : start + block]) for start in range(0, len(x), block)]
        return np.concatenate([np.empty(0), *sums])[:, None] + self.intercept

    def _leaf_sums(self, x: Array) -> Array:
        rows, trees = len(x), len(self.roots)
        cells = x.ravel()
        leaves = np.empty(rows * trees, dtype=self.left.dtype)
        walker = np.arange(rows * trees)
        node = np.repeat(self.roots, rows)
        start = np.tile(np.arange(rows, dtype=self.left.dtype) * x.shape[1], trees)
        while len(node):
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                right = cells.take(start + self.column.take(node)) > self.threshold.take(node)
                node = self.left.take(node) + right
            leaves[walker] = node
            going = np.flatnonzero(self.left.take(node) != node)
            walker, node, start = walker.take(going), node.take(going), start.take(going)
        return self.value.take(leaves).reshape(trees, rows).sum(axis=0)
