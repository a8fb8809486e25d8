"""Each row's nearest rows, in a matrix with gaps. Time grows about linearly with the number of rows."""

from collections.abc import Iterator

import numpy as np

from stoker.runtime.parts import Array

_EXACT_UP_TO_ROWS = 2_000
_BLOCK_ROWS = 128
_PARTITIONS = 4
_FEW_GAPS = 0.15


def nearest_rows(points: Array, count: int) -> tuple[Array, Array]:
    """The positions of each row's `count` nearest rows, and their distances, the nearest first.

    A distance is the root mean square difference over the cells that both rows have, or infinite if there are none.
    In a large matrix only rows that share a block of some random partition are compared, so a few are missed.

    Args:
        points: (rows, columns), centred and scaled, with NaN for gaps.
        count: The number of neighbours, less than the number of rows.
    """
    everything, random = np.arange(len(points)), np.random.default_rng(0)
    found, squares = np.full((len(points), count), -1), np.full((len(points), count), np.inf)
    exact = len(points) <= _EXACT_UP_TO_ROWS
    blocks = [everything] if exact else (rows for _ in range(_PARTITIONS) for rows in _partition(points, random))
    for rows, among, new in (piece for block in blocks for piece in _mean_squares(points, block)):
        best = np.argpartition(new, count - 1, axis=1)[:, :count]
        repeated = (among[best][:, :, None] == found[rows][:, None, :]).any(axis=2)
        both = np.hstack([squares[rows], np.where(repeated, np.inf, np.take_along_axis(new, best, axis=1))])
        kept = np.argsort(both, axis=1, kind="stable")[:, :count]
        found[rows] = np.take_along_axis(np.hstack([found[rows], among[best]]), kept, axis=1)
        squares[rows] = np.take_along_axis(both, kept, axis=1)
    return found, np.sqrt(squares.clip(0))


def _mean_squares(points: Array, block: Array) -> Iterator[tuple[Array, Array, Array]]:
    """A few of the `block`'s rows at a time, with the block and their mean square differences from its other rows."""
    filled, cells = (~np.isnan(points[block])).astype(float), np.nan_to_num(points[block])
    left, right = np.hstack([cells**2, filled, -2 * cells]), np.hstack([filled, cells**2, cells])
    for start in range(0, len(block), _BLOCK_ROWS):
        part = slice(start, start + _BLOCK_ROWS)
        sums, shared = left[part] @ right.T, filled[part] @ filled.T
        np.fill_diagonal(shared[:, part], 0)
        yield block[part], block, np.divide(sums, shared, out=np.full(sums.shape, np.inf), where=shared > 0)


def _partition(points: Array, random: np.random.Generator) -> Iterator[Array]:
    """Blocks of rows, from repeated cuts near the median of a column. Wide columns are cut most often."""
    pending = [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if len(rows) <= _BLOCK_ROWS:
            yield rows
            continue
        some = points[random.choice(rows, 32)]
        widths = np.fmin(np.abs(some[1:] - some[:-1]), np.where(np.isnan(some[1:] + some[:-1]), 0, 2)).mean(axis=0)
        values = points[rows, np.argmax(widths * random.uniform(0.3, 1, len(widths)))]
        gaps = np.isnan(values)
        # A row without this cell could lie on either side, and goes to both unless there are many such rows.
        either = gaps & (gaps.mean() < _FEW_GAPS)
        ordered = rows[~either][np.argsort(values[~either], kind="stable")]
        cut = int(len(ordered) * random.uniform(0.35, 0.65))
        pending += [np.concatenate([side, rows[either]]) for side in (ordered[:cut], ordered[cut:])]
