"""Sending each row to the blends that apply to it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .blends import mixed
from .forms import without_feedstocks
from .parts import Array
from .rows import stacked, taken
from .steps import apply_steps

if TYPE_CHECKING:
    from .predictor import Predictor

_UNSEEN, _PARTLY_KNOWN, _KNOWN, _RENAMED = range(4)
_BLOCK_CELLS, _LEAST_ROWS, _MOST_ROWS = 2**16, 128, 8192


def predicted_values(model: "Predictor", x: Array, share: Array, renamed: Array) -> Array:
    """(rows, targets). The known blends have this `share`; a `renamed` row is of a new plant."""
    routes = np.zeros(len(x), dtype=np.int8)
    if any(head.has_two_blends for head in model.heads):
        routes += share > 0
        routes += share >= 1
    routes[renamed] = _RENAMED
    values = np.empty((len(model.heads), len(x)))
    for route, rows in _blocks(model, x, routes):
        block = taken(x, rows)
        finished = model.finished(stacked(_blends(model, block, share[rows], route)), block.T)
        for own, value in zip(values, finished.T, strict=True):
            own[rows] = value
    return values.T


def _blocks(model: "Predictor", x: Array, routes: Array) -> Iterator[tuple[int, Array | slice]]:
    """Each route with some of its rows. A block with few feedstocks needs few of their kernels."""
    size = min(max(_BLOCK_CELLS // max(x.shape[1], 1), _LEAST_ROWS), _MOST_ROWS)
    for route in range(_RENAMED + 1):
        count = np.count_nonzero(chosen := routes == route)
        rows = None if count == len(x) else np.flatnonzero(chosen)
        if count > size and model.feedstocks and route in (_PARTLY_KNOWN, _KNOWN):
            order = model.feedstocks.order(x)
            rows = order[chosen[order]]
        for start in range(0, count, size):
            yield route, slice(start, start + size) if rows is None else rows[start : start + size]


def _blends(model: "Predictor", x: Array, share: Array, route: int) -> list[Array]:
    x = apply_steps(model.transfer, x)
    design = model.design.apply(x) if model.design else x
    names = ("known", "unseen") if route == _PARTLY_KNOWN else ("known",) if route == _KNOWN else ("unseen",)
    blends = [[getattr(head, name) for name in names] for head in model.heads]
    forms = {i: model.members[i].form for own in blends for blend in own for i in blend.members}
    if route == _RENAMED:  # What the members learned of this composition belongs to another plant.
        forms = {i: without_feedstocks(form) for i, form in forms.items()}
    with np.errstate(all="ignore"):
        outputs = {i: form.predict(design) for i, form in forms.items()}
    each = ([model.blended(head, b, outputs) for b in own] for head, own in zip(model.heads, blends, strict=True))
    return [mixed(share, *values) if route == _PARTLY_KNOWN else values[0] for values in each]
