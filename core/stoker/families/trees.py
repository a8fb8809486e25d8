"""Randomised and boosted trees, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from stoker.declare.family import Context
from stoker.families.base import FormRegressor
from stoker.runtime.forms import Form
from stoker.runtime.parts import Array
from stoker.runtime.trees import Trees

_MOST_LEAVES = 1000
_BOOSTED_SHARE = 0.75
_LEAST_RESIDUAL, _PATIENCE = 0.01, 80
_FULL_FOREST_ROWS = 600


@dataclass(eq=False, repr=False)
class ExtraTrees(FormRegressor):
    """The mean of extremely randomised trees. Large tables get larger leaves and as few as half of the `trees`.

    Where rows come in groups, each tree sees only `group_share` of them, so that no one study's bias is in every tree.
    The engine holds it to declared directions: deep trees that each keep them cannot tell feedstocks apart.
    """

    trees: int = 100
    feature_share: float = 0.7
    group_share: float = 0.7
    leaf_rows: int = 1
    random_state: int | None = None

    @config_context(skip_parameter_validation=True)
    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        leaf_rows = max(self.leaf_rows, ceil(len(x) / _MOST_LEAVES))
        grower = _Grower(x, self, min_samples_leaf=leaf_rows)
        scale = y.std() or 1.0
        labels, groups = np.unique(context.groups, return_inverse=True)
        kept = ceil(self.group_share * len(labels)) if len(labels) < len(y) / 2 else len(labels)
        count = ceil(self.trees * np.clip(_FULL_FOREST_ROWS / len(y), 0.5, 1.0))
        seen = [(grower.random.permutation(len(labels)) < kept)[groups] for _ in range(count)]
        standard = (y - y.mean()) / scale
        trees = [grower.grow(standard, np.flatnonzero(rows)) for rows in seen]
        return as_form(trees, scale / count, y.mean())


@dataclass(eq=False, repr=False)
class BoostedTrees(FormRegressor):
    """Stochastic least-squares boosting. Random thresholds make the sum smoother than best splits would.

    Each tree sees three quarters of the rows. Boosting stops before it has all its `trees` when the last 80 together
    did not help the rows that they left out, or when the residuals fall under 1% of the target's standard deviation.
    """

    keeps_directions = True

    trees: int = 250
    depth: int = 6
    learning_rate: float = 0.09
    feature_share: float = 0.8
    random_state: int | None = None

    @config_context(skip_parameter_validation=True)
    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        leaf_rows = 1 if len(y) < 100 else 2
        signs = None if context.directions is None else context.directions[:, 0]
        grower = _Grower(x, self, max_depth=self.depth, min_samples_leaf=leaf_rows, monotonic_cst=signs)
        scale = y.std() or 1.0
        residuals = (y - y.mean()) / scale
        trees, gains, count = [], [], round(_BOOSTED_SHARE * len(y))
        for _ in range(self.trees):
            order = grower.random.permutation(len(y))
            trees.append(grower.grow(residuals, order[:count]))
            before = residuals[order[count:]]
            residuals -= self.learning_rate * trees[-1].predict(grower.x)[:, 0]
            after = residuals[order[count:]]
            gains.append(before @ before - after @ after)
            stalled = len(gains) >= _PATIENCE and sum(gains[-_PATIENCE:]) < 0
            if stalled or residuals @ residuals < _LEAST_RESIDUAL**2 * len(y):
                break
        return as_form(trees, scale * self.learning_rate, y.mean())


class _Grower:
    """One reused estimator with its checks off: on small tables they cost more than the tree."""

    def __init__(self, x: Array, owner: ExtraTrees | BoostedTrees, **limits: Any) -> None:
        self.x = np.ascontiguousarray(x, dtype=np.float32)
        self.random = np.random.RandomState(owner.random_state)
        self._tree = ExtraTreeRegressor(max_features=float(owner.feature_share), random_state=self.random, **limits)

    def grow(self, y: Array, rows: Array) -> Any:
        return self._tree.fit(self.x.take(rows, axis=0), y.take(rows), check_input=False).tree_


def as_form(trees: Sequence[Any], weight: float, intercept: float) -> Trees:
    """`intercept + weight × sum` of scikit-learn `tree_` objects."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, column, threshold, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    split = left >= 0
    shift = np.repeat(roots, sizes)[split]
    # The form wants each pair of children side by side, after the roots.
    order = np.concatenate([roots, np.column_stack([left[split] + shift, right[split] + shift]).ravel()])
    position = np.argsort(order)
    first_child = position.copy()
    first_child[split] = position[left[split] + shift]
    # The largest float32 that does not exceed the threshold sorts float32 inputs in the same way.
    rounded = threshold.astype(np.float32)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return Trees(
        roots=np.arange(len(trees), dtype=np.int32),
        column=np.where(split, column, 0)[order].astype(np.int32),
        threshold=np.where(split, rounded, np.float32(np.inf))[order],
        left=first_child[order].astype(np.int32),
        value=np.where(split, 0.0, weight * value.ravel())[order],
        intercept=float(intercept),
    )
