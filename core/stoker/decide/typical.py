"""A real row that can stand for many."""

import numpy as np

from stoker.runtime.parts import Array


def typical_row(x: Array) -> int:
    """The position of the row nearest the middle, among those with the fewest gaps."""
    cells = np.ma.masked_invalid(x)
    offsets = abs(cells - np.ma.median(cells, axis=0)) / cells.std(axis=0)
    return int(np.lexsort((offsets.filled(0.0).sum(axis=1), np.isnan(x).sum(axis=1)))[0])
