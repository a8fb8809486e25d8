"""Which rows are one feedstock, by their composition.

Two analyses count as one within the input's `repeatability`, or else within a tenth of the column's standard deviation.
That is held between 5% and 50% of the standard deviation, so that a table of similar woods is not one feedstock. Where
a process declares no inputs, the composition is the columns that stay nearly constant within a group.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stoker.evaluation.samples import distinct_rows, row_codes
from stoker.runtime.columns import Column
from stoker.runtime.feedstocks import Feedstocks
from stoker.runtime.parts import Array
from stoker.runtime.zones import GAP, Zones

_SAME_FEEDSTOCK_SPREAD = 0.05
_USUAL_REPEATABILITY, _MOST_REPEATABILITY = 0.1, 0.5
"""In standard deviations of the column. The cap keeps a table of very similar feedstocks from counting as one."""
_EXPLORED_MARGIN, _EXPLORED_FADE = 0.5, 1.0
"""In standard deviations of a setting: how far past its runs a feedstock stays known, and over what it then fades."""


def spread(x: Array) -> Array:
    """Each column's standard deviation, gaps aside; a constant column gets a tenth of its size, or 1."""
    filled = np.isfinite(x)
    counts = np.maximum(filled.sum(axis=0), 1)
    mean = np.where(filled, x, 0.0).sum(axis=0) / counts
    deviation, size = np.sqrt((np.where(filled, x - mean, 0.0) ** 2).sum(axis=0) / counts), np.abs(mean)
    return np.where(deviation > 1e-9 * size, deviation, np.where(size > 0, 0.1 * size, 1.0))


def similar_rows(x: Array, share: float) -> Array:
    """Codes that join each row to the first one within `share` of every column's spread."""
    from scipy.spatial import KDTree  # `stoker check` mostly needs no SciPy, which is slow to import.

    points = np.nan_to_num(x / (share * spread(x)), nan=1e30)
    first, inverse = distinct_rows(points)
    tree = KDTree(distinct := points[first])
    codes = np.full(len(distinct), -1)
    count = 0
    for leader in np.argsort(first):
        if codes[leader] < 0:
            near = np.array(tree.query_ball_point(distinct[leader], 1.0, p=np.inf))
            codes[near[codes[near] < 0]] = count
            count += 1
    return codes[inverse]


def distinct_feedstocks(x: Array, columns: Array, known: Sequence[Column | None] = ()) -> tuple[Feedstocks, Array]:
    """The feedstocks that these `columns` of the training rows show, and each row's code.

    `known` describes each of those columns, where that is known.
    """
    compositions = x[:, columns]
    codes, deviation = similar_rows(compositions, _SAME_FEEDSTOCK_SPREAD), spread(compositions)
    leaders = np.unique(codes, return_index=True)[1]
    # The slack keeps a row at the very edge of the tolerance inside it after rounding.
    tolerance = _SAME_FEEDSTOCK_SPREAD * deviation * (1 + 1e-9)
    repeatability = _USUAL_REPEATABILITY * deviation
    for j, column in enumerate(known):
        if column and column.categories is not None:
            repeatability[j] = 0.0
        elif column and column.repeatability:
            repeatability[j] = min(column.repeatability, _MOST_REPEATABILITY * deviation[j])
    return Feedstocks(columns, compositions[leaders], tolerance, np.maximum(repeatability, tolerance)), codes


def with_runs(feedstocks: Feedstocks, x: Array, codes: Array, settings: Array) -> Feedstocks:
    """The feedstocks, with the span of the `settings` (columns) in each one's rows of `x`. A gap spans everything."""
    if not len(settings):
        return feedstocks
    low, high = np.full((2, len(feedstocks.compositions), len(settings)), np.nan)
    np.fmin.at(low, codes, x[:, settings])
    np.fmax.at(high, codes, x[:, settings])
    deviation = spread(x[:, settings])
    halves = np.nan_to_num((high - low) / 2 + _EXPLORED_MARGIN * deviation, nan=GAP)
    zones = Zones(settings, np.nan_to_num((low + high) / 2), halves, _EXPLORED_FADE * deviation)
    return replace(feedstocks, explored=zones)


def feedstock_codes(feedstocks: Feedstocks, x: Array) -> Array:
    """A code for each new row: that of its training feedstock, or a higher one for each unseen composition."""
    found = feedstocks.find(x)
    found[found < 0] = len(feedstocks.compositions) + row_codes(x[found < 0][:, feedstocks.columns])
    return found


def connect(first: Array, second: Array) -> Array:
    """Codes under which two rows are together if either labelling, or a chain of both, joins them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    graph = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return np.unique(connected_components(graph, directed=False)[1][first], return_inverse=True)[1]
